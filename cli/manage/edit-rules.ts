import { setTimeout as sleep } from 'node:timers/promises';
import { describeSettings, EVERY_SERVICE, isStopped, scopeName } from '../../profile/control/rules.ts';
import { quote, UserError } from '../../profile/errors.ts';
import { parseServiceName } from '../../profile/labels.ts';
import { printable, printableJson } from '../../profile/printable.ts';
import { formatTime } from '../../profile/time.ts';
import type {
  LogAnswer,
  Reach,
  Rule,
  RuleAnswer,
  RuleDraft,
  RulesAnswer,
  SamplingAnswer,
} from '../../services/query/api/rules-schema.ts';
import { type ApiTarget, callApi, getJson, sendJson } from '../api-client.ts';
import { printColumns } from '../output/columns.ts';

interface ApiFlags extends ApiTarget {
  json?: true;
}

interface ChangeFlags extends ApiFlags {
  note?: string;
  wait: number;
}

interface AddFlags extends ChangeFlags {
  types?: string[];
  interval?: string[];
  probe?: string[];
  expires?: string;
  replace?: number;
  revision?: number;
  preview?: true;
}

const ALL_JVMS = { limit: 10_000 };
const POLL_MS = 500;

function print<Answer>({ json }: ApiFlags, answer: Answer, printText: (answer: Answer) => void): void {
  if (json) console.log(printableJson(answer));
  else printText(answer);
}

/** Asks until no JVM is pending, or time is up. */
async function settled<Answer extends Reach>(waitMs: number, ask: () => Promise<Answer>): Promise<Answer> {
  for (const endMs = performance.now() + waitMs; ; await sleep(POLL_MS)) {
    const answer = await ask();
    if (performance.now() >= endMs || answer.standings.every(({ standing }) => standing !== 'pending')) return answer;
  }
}

function standingsText({ standings }: Pick<Reach, 'standings'>): string {
  return standings.map(({ standing, jvms }) => `${jvms} ${standing}`).join(', ') || 'none';
}

function expiryText({ expiresMs }: Rule): string {
  return expiresMs === null ? 'never' : formatTime(expiresMs);
}

function printJvms(jvms: Reach['jvms']): void {
  const rows = jvms.map((jvm) => [jvm.service, jvm.instance, jvm.types.join('+'), jvm.standing, jvm.reason]);
  if (rows.length > 0) printColumns(['SERVICE', 'INSTANCE', 'SAMPLES', 'STANDING', 'WHY'], rows);
}

function printWarnings({ warnings = [] }: Reach): void {
  for (const warning of warnings) console.error(printable(warning));
}

/** The counts, and the JVMs that there is more to say about. */
function printOutcome(reach: Reach): void {
  if (reach.jvmCount === 0) console.log('No running JVM matches. It holds for those that start later.');
  else console.log(`JVMs: ${standingsText(reach)}.`);
  printJvms(reach.jvms.filter(({ reason }) => reason !== ''));
}

function ruleText(rule: Rule): string {
  return printable(
    `Rule ${rule.id}: ${rule.selector} ${describeSettings(rule).join(', ')}; expires ${expiryText(rule)}`,
  );
}

export async function listRules(flags: ApiFlags): Promise<void> {
  print(flags, await getJson<RulesAnswer>(flags, 'rules'), ({ rules, stops }) => {
    for (const stop of stops) {
      const since = `since ${formatTime(stop.fromMs)}${stop.note && ` (${stop.note})`}${stop.isKnown ? '' : ', but no such service is known'}`;
      console.log(
        printable(`Sampling is switched off for ${scopeName(stop.service)} ${since}. JVMs: ${standingsText(stop)}.`),
      );
    }
    const rows = rules.map((rule) => {
      const settings = describeSettings(rule).join(', ');
      return [String(rule.id), rule.selector, settings, expiryText(rule), standingsText(rule), rule.note];
    });
    if (rows.length > 0) printColumns(['ID', 'SELECTOR', 'SETS', 'EXPIRES', 'JVMS', 'NOTE'], rows);
    else console.log('There are no rules, so JVMs follow their own options.');
  });
}

function intervalsOf(pairs: string[] = []): Record<string, string> {
  const intervals = pairs.map((pair) => {
    const [, type, value] = /^([^=]+)=(.*)$/.exec(pair) ?? [];
    if (!type)
      throw new UserError(`The interval ${quote(pair)} names no type. Write it as TYPE=VALUE, such as cpu=20ms.`);
    return [type, value];
  });
  return Object.fromEntries(intervals);
}

export async function addRule(selector: string, flags: AddFlags): Promise<void> {
  const { types, probe: probes, expires, note, replace, revision } = flags;
  if (revision && !replace) throw new UserError('--revision is that of the rule to replace. Give --replace too.');
  const draft: RuleDraft = { selector, types, intervals: intervalsOf(flags.interval), probes, expires, note };
  if (flags.preview) {
    print(flags, await sendJson<Reach>(flags, 'POST', 'rules/preview', draft, ALL_JVMS), (reach) => {
      console.log(`Running JVMs that the rule would pick: ${reach.jvmCount}. Nothing was saved.`);
      printJvms(reach.jvms);
      printWarnings(reach);
    });
    return;
  }
  const saved = await (replace
    ? sendJson<RuleAnswer>(flags, 'PUT', `rules/${replace}`, { ...draft, revision })
    : sendJson<RuleAnswer>(flags, 'POST', 'rules', draft));
  if (!flags.json) console.log(ruleText(saved));
  printWarnings(saved);
  print(flags, await settled(flags.wait, () => getJson<RuleAnswer>(flags, `rules/${saved.id}`)), printOutcome);
}

export async function showRule(id: number, flags: ApiFlags): Promise<void> {
  print(flags, await getJson<RuleAnswer>(flags, `rules/${id}`, ALL_JVMS), (rule) => {
    console.log(`${ruleText(rule)}\nJVMs: ${standingsText(rule)}.\nRevision: ${rule.revision}`);
    printJvms(rule.jvms);
  });
}

export async function removeRule(id: number, flags: ApiFlags & { revision?: number }): Promise<void> {
  await callApi(flags, `rules/${id}`, { revision: flags.revision }, { method: 'DELETE' });
  print(flags, { id }, () => console.log(`Removed rule ${id}.`));
}

export async function showLog(flags: ApiFlags & { limit: number }): Promise<void> {
  print(flags, await getJson<LogAnswer>(flags, 'rules/log', { limit: flags.limit }), ({ entries, hasMore }) => {
    const rows = entries.map(({ atMs, action, subject, detail, author, address, note }) => {
      return [
        formatTime(atMs),
        action,
        detail ? `rule ${subject} ${detail}` : scopeName(subject),
        `${author} ${address}`.trim(),
        note,
      ];
    });
    if (rows.length > 0) printColumns(['TIME', 'ACTION', 'WHAT', 'FROM', 'NOTE'], rows);
    else console.log('Nothing has been changed yet.');
    if (hasMore) console.error('There are older changes. Raise --limit to list them.');
  });
}

function printSwitch(service: string, { stops }: SamplingAnswer): void {
  const stopped = stops.map((stop) => stop.service);
  if (stops.some((stop) => stop.service === service && !stop.isKnown)) {
    console.error(
      `No service named ${printable(quote(service))} is known, so nothing has stopped yet. Check its spelling.`,
    );
  }
  console.log(
    printable(`Sampling is switched ${isStopped(stopped, service) ? 'off' : 'on'} for ${scopeName(service)}.`),
  );
  if (stopped.includes(service)) return;
  if (stopped.includes(EVERY_SERVICE)) console.log('The whole fleet is stopped. "fleetflame resume --all" ends that.');
  else if (stopped.length > 0) console.log(printable(`These stay off until each is resumed: ${stopped.join(', ')}.`));
}

export async function switchSampling(
  sampling: 'on' | 'off',
  name: string | undefined,
  flags: ChangeFlags & { all?: true },
): Promise<void> {
  if ((name === undefined) === !flags.all) throw new UserError('Name one service, or give --all for the whole fleet.');
  const service = name === undefined ? EVERY_SERVICE : parseServiceName(name);
  const answer = await sendJson<SamplingAnswer>(flags, 'PUT', 'sampling', { service, sampling, note: flags.note });
  if (!flags.json) printSwitch(service, answer);
  const reach = await settled(flags.wait, () => getJson<Reach>(flags, 'sampling/jvms', { service }));
  print(flags, { ...answer, ...reach }, printOutcome);
}
