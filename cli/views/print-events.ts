// What happened, and what runs: marks, findings and agents.
import { UserError } from '../../profile/errors.ts';
import { furtherEffects } from '../../profile/findings/findings.ts';
import { SERVICE_LABEL } from '../../profile/labels.ts';
import { printable } from '../../profile/printable.ts';
import { readQuery } from '../../profile/selector-syntax.ts';
import { formatTime } from '../../profile/time.ts';
import type { AgentHost, AgentJvm, AgentsAnswer, AgentsQuery } from '../../services/query/api/agents-schema.ts';
import type { FindingsAnswer, FindingsQuery } from '../../services/query/api/findings-schema.ts';
import type { Mark, MarksAnswer, MarksQuery } from '../../services/query/api/marks-schema.ts';
import { printColumns, printLeftOut } from '../output/columns.ts';
import { formatCount, formatRange, formatWeight, printWarnings } from '../output/text.ts';
import { refuseLoneName } from './profile-sources.ts';
import type { Question, View } from './question.ts';

function rowsOf({ kind, count, events }: Mark): string[][] {
  const rows = events.map(({ atMs, service, id, sentence }) => [
    formatTime(atMs),
    service,
    id === undefined ? kind : `${kind} ${id}`,
    sentence,
  ]);
  const last = rows[rows.length - 1];
  if (count > events.length) last[3] += ` (${count - events.length} more like it follow; raise --limit)`;
  return rows;
}

export async function marks(question: Question<MarksQuery>): Promise<View> {
  refuseLoneName(question.parameters.query);
  const answer = await question.ask<MarksAnswer>('marks');
  return {
    answer,
    link: question.linkTo('/explore', answer),
    print() {
      const rows = answer.marks.flatMap(rowsOf).sort(([a], [b]) => a.localeCompare(b));
      if (rows.length > 0) printColumns(['TIME', 'SERVICE', 'KIND', 'WHAT'], rows);
      else console.log(`Nothing is marked ${formatRange(answer)}.`);
    },
  };
}

/** For what has no labels. To pass over the rest of a selector would answer another question. */
function onlyServiceOf(query: string): string | undefined {
  refuseLoneName(query);
  const [first, ...others] = readQuery(query).matchers;
  if (first && (others.length > 0 || first.label !== SERVICE_LABEL || first.operator !== '='))
    throw new UserError(`This command selects only by service. Give a selector such as {${SERVICE_LABEL}="checkout"}.`);
  return first?.value;
}

export async function findings(question: Question<FindingsQuery & { query: string }>): Promise<View> {
  const { query, ...parameters } = question.parameters;
  const service = onlyServiceOf(query);
  const answer = await question.ask<FindingsAnswer>('findings', { ...parameters, service });
  return {
    answer,
    link: question.pageAt('/findings', { service, state: parameters.state }),
    print() {
      if (answer.findings.length === 0) console.log('Nothing was found.');
      for (const [index, finding] of answer.findings.entries()) {
        const { foundMs, endedMs, mutedUntilMs, title, sentence, link } = finding;
        const heading = [
          formatTime(foundMs),
          finding.service,
          title,
          endedMs && `(ended ${formatTime(endedMs)})`,
          mutedUntilMs && `(muted until ${formatTime(mutedUntilMs)})`,
        ];
        const details = [sentence, ...furtherEffects(finding).map((effect) => effect.sentence), question.pageAt(link)];
        const lines = [heading.filter(Boolean).join('  '), ...details.map((text) => `  ${text}`)];
        console.log(`${index > 0 ? '\n' : ''}${lines.map(printable).join('\n')}`);
      }
      printLeftOut(answer.findingCount - answer.findings.length);
    },
  };
}

function hostRow(host: AgentHost): string[] {
  const problem = host.lastProblem && `${formatTime(host.lastProblemMs)}: ${host.lastProblem}`;
  return [
    host.name,
    host.state,
    host.daemonVersion,
    formatCount(host.jvms),
    formatWeight(host.spoolBytes, 'bytes'),
    formatCount(host.droppedSamples + host.setAsideSamples),
    [host.reason, problem].filter(Boolean).join(' '),
  ];
}

function jvmRow(jvm: AgentJvm): string[] {
  const lostTime = jvm.lostSeconds > 0 ? `Up to ${jvm.lostSeconds} s of its profile are lost.` : '';
  return [
    jvm.service,
    jvm.hostName,
    String(jvm.pid),
    jvm.state,
    jvm.javaVersion,
    jvm.mode,
    jvm.types.join('+'),
    formatCount(jvm.samples),
    formatCount(jvm.droppedSamples),
    [jvm.reason, lostTime, jvm.modeReason, ...jvm.warnings].filter(Boolean).join(' '),
  ];
}

function printAgents({ hosts, hostCount, jvms, jvmCount, attachRefusals }: AgentsAnswer): void {
  if (hostCount === 0) console.log('No daemon that matches has reported in the last day.');
  else printColumns(['HOST', 'STATE', 'DAEMON', 'JVMS', 'WAITING', 'LOST', 'NOTES'], hosts.map(hostRow));
  printLeftOut(hostCount - hosts.length);
  if (jvms.length > 0) {
    console.log();
    const heading = ['SERVICE', 'HOST', 'PID', 'STATE', 'JAVA', 'MODE', 'TYPES', 'SAMPLES', 'LOST', 'NOTES'];
    printColumns(heading, jvms.map(jvmRow));
  }
  printLeftOut(jvmCount - jvms.length);
  printWarnings(
    attachRefusals.map(({ service }) => `No daemon attaches to ${service}: one of its JVMs died during an attach.`),
  );
}

export async function agents(question: Question<AgentsQuery & { query: string }>): Promise<View> {
  const { query, ...parameters } = question.parameters;
  const service = onlyServiceOf(query);
  const answer = await question.ask<AgentsAnswer>('agents', { ...parameters, service });
  // Scripts poll that route to wait for a first JVM, so it refuses no name. This one does.
  if (service && answer.jvmCount === 0) await question.ask('labels', { query, limit: 0 });
  return {
    answer,
    link: question.pageAt('/agents', { state: parameters.state, search: parameters.search ?? service }),
    print: () => printAgents(answer),
  };
}
