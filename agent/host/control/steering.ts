import { isStopped, picks } from '../../../profile/control/rules.ts';
import type { Log } from '../../../runtime/log.ts';
import { causeOf, type Folder } from '../folder.ts';
import type { RunRecords } from '../spool/records.ts';
import type { Run } from '../spool/run.ts';
import type { SteeringReport } from '../status.ts';
import { planFor, STOP_PLAN } from './jvm-plan.ts';
import { leaveOrders } from './orders.ts';
import type { RuleBook } from './rule-book.ts';
import { SteeredRun } from './steered-run.ts';

export interface SteeringContext {
  book: RuleBook;
  records: RunRecords;
  allowsProbes: boolean;
  log: Log;
  /** Called when there is something new to report. */
  onChange(): void;
}

const MAX_TOLD_PROBLEMS = 1000;

const summaryOf = (steered: SteeredRun): string =>
  JSON.stringify([steered.report(), steered.applied?.problems], (_, value) =>
    typeof value === 'bigint' ? String(value) : value,
  );

/** Brings a host's JVMs into line with the rule book. Until the server has spoken, it changes nothing. */
export class Steering {
  private readonly steered = new WeakMap<Run, { steered: SteeredRun; summary: string }>();
  private readonly toldProblems = new Set<string>();

  constructor(private readonly context: SteeringContext) {}

  isStopped(service: string): boolean {
    return isStopped(this.context.book.stoppedServices, service);
  }

  steer(runs: Run[], isThorough: boolean): void {
    const { book, records, log, onChange } = this.context;
    book.keepTime();
    if (book.stoppedServices.length > 0) {
      for (const { description, agentName } of Object.values(records.runs)) {
        if (agentName) book.noteAlias(description.service, agentName);
      }
    }
    for (const run of runs) {
      const entry = this.steered.get(run) ?? { steered: new SteeredRun(run), summary: '' };
      this.steered.set(run, entry);
      const { steered } = entry;
      const { service, pid } = run.record.description;
      if (book.revision > 0 && steered.edition !== book.edition) this.replan(run, steered);
      const wasOff = run.record.isSamplingOff ?? false;
      steered.listen(isThorough);
      if (wasOff !== (run.record.isSamplingOff ?? false)) {
        log.info(`JVM ${pid} of ${service} has ${wasOff ? 'resumed' : 'stopped'} sampling`);
      }
      const summary = summaryOf(steered);
      if (summary !== entry.summary) onChange();
      entry.summary = summary;
    }
  }

  /** Tells the JVMs that start in this spool whether to sample, even if no daemon runs by then. */
  markSpool(spool: Folder): void {
    const { book, log } = this.context;
    if (book.revision === 0) return;
    try {
      leaveOrders(spool, 'stopped', book.stoppedNames.map((name) => `${name}\n`).join(''));
    } catch (error) {
      const problem = `Cannot keep ${spool.shownPath}/stopped up to date: ${causeOf(error)}`;
      if (this.toldProblems.has(problem) || this.toldProblems.size >= MAX_TOLD_PROBLEMS) return;
      this.toldProblems.add(problem);
      log.warn(problem);
    }
  }

  /** What a run's report gains. */
  reportOf(run: Run): SteeringReport {
    const steered = this.steered.get(run)?.steered;
    const warnings = steered?.applied?.problems;
    return { labels: run.labels, control: { ...steered?.report(), allowsProbes: this.context.allowsProbes }, warnings };
  }

  private replan(run: Run, steered: SteeredRun): void {
    const { book, allowsProbes } = this.context;
    const { service } = run.record.description;
    const rules = book.rules.filter((rule) => picks(rule, service, run.labels));
    steered.edition = book.edition;
    steered.ask(this.isStopped(service) ? STOP_PLAN : planFor(rules, allowsProbes), book.revision);
    this.markSpool(run.spool);
  }
}
