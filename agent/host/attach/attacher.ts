import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { unwrapped } from '../../../profile/control/settings.ts';
import { messageOf } from '../../../profile/errors.ts';
import type { Log } from '../../../runtime/log.ts';
import type { Stoppable } from '../../../runtime/shutdown.ts';
import { type AgentSettings, escapeOptionValue, parseAgentOptions } from '../agent-options.ts';
import type { Jvm } from '../discovery/inspect.ts';
import { ageMs, isRunning, processKey } from '../discovery/proc.ts';
import { attempt } from '../folder.ts';
import type { RunRecords } from '../spool/records.ts';
import { type AttachOutcome, attachAgent, seesSameFile } from './attach.ts';
import { obstacle, ruleObstacle } from './obstacles.ts';
import type { AttachTurns } from './turns.ts';

export interface AttacherContext {
  /** The daemon's `--spool` folders. */
  spools: string[];
  attachOptions: string;
  records: RunRecords;
  turns: AttachTurns;
  /** Why a service's JVMs must not be attached to at present, as under a stop; else empty. */
  holdReason(service: string): string;
  log: Log;
  onChange(): void;
}

/** Leaves alone tools that run for a moment, and JVMs that are still starting. */
const MIN_AGE_MS = 3000;
const MAX_RETRY_MS = 300_000;

/** Attaches to JVMs in the background: to one at a time, and to a service's next only once the last has survived. */
export class Attacher implements Stoppable {
  private wanted: Jvm[] = [];
  private readonly attempts = new Map<string, { failure: string; retryAtMs: number }>();
  /** By service, why it last got no turn. */
  private readonly refusals = new Map<string, string>();
  /** The services that got no turn since the last scan. */
  private readonly refusedServices = new Set<string>();
  private readonly attaching = new Map<string, Promise<void>>();
  /** The JVM whose turn is being asked for, or into which the agent is being loaded. */
  private loading?: Jvm;
  private isStopping = false;

  constructor(private readonly context: AttacherContext) {}

  /** Why attaching failed, or empty. */
  failure(jvm: Jvm): string {
    return this.attempts.get(processKey(jvm))?.failure ?? '';
  }

  /** Why a selected JVM has not been attached to yet. */
  waitReason({ service }: Jvm): string {
    return this.context.holdReason(service) || this.refusals.get(service) || 'Waiting to attach';
  }

  /** Takes all the JVMs that should have an agent and do not. */
  attachTo(jvms: Jvm[]): void {
    this.wanted = jvms;
    const keys = new Set(jvms.map(processKey));
    const services = new Set(jvms.map(({ service }) => service));
    for (const key of this.attempts.keys()) if (!keys.has(key)) this.attempts.delete(key);
    for (const service of this.refusals.keys()) if (!services.has(service)) this.refusals.delete(service);
    this.retry();
  }

  /** Asks again for the turns that were refused. */
  retry(): void {
    this.refusedServices.clear();
    void this.context.turns.reportDeaths();
    this.startNext();
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all(this.attaching.values());
  }

  private isDue(jvm: Jvm): boolean {
    const { service } = jvm;
    if (this.attaching.has(service) || this.refusedServices.has(service)) return false;
    const retryAtMs = this.attempts.get(processKey(jvm))?.retryAtMs ?? 0;
    return retryAtMs <= Date.now() && ageMs(jvm) >= MIN_AGE_MS && !this.context.holdReason(service);
  }

  private startNext(): void {
    const jvm = this.loading || this.isStopping ? undefined : this.wanted.find((each) => this.isDue(each));
    if (!jvm) return;
    this.loading = jvm;
    const makeWay = (): void => {
      if (this.loading === jvm) this.loading = undefined;
      this.startNext();
    };
    const attaching = this.attachInTurn(jvm, makeWay)
      .catch((error) => ({ failure: messageOf(error), mayRetry: false }))
      .then((outcome) => {
        if (outcome) this.note(jvm, outcome);
        this.attaching.delete(jvm.service);
        makeWay();
      });
    this.attaching.set(jvm.service, attaching);
  }

  /** Nothing if the JVM must wait. */
  private async attachInTurn(jvm: Jvm, onLoaded: () => void): Promise<AttachOutcome | undefined> {
    const { turns, holdReason } = this.context;
    const failure = isRunning(jvm) ? (obstacle(jvm) ?? ruleObstacle(jvm)) : 'It has ended';
    if (failure) return { failure, mayRetry: false };
    const refusal = (await turns.take(jvm.service)).replace(/\.$/, '');
    this.noteRefusal(jvm.service, refusal);
    if (refusal) return undefined;
    let outcome: AttachOutcome | undefined;
    try {
      // A stop may have come while it waited for its turn.
      if (!this.isStopping && !holdReason(jvm.service))
        outcome = await attachAgent(jvm, this.settingsFor(jvm), onLoaded);
    } finally {
      await turns.end(jvm, outcome?.death);
    }
    return outcome;
  }

  private noteRefusal(service: string, refusal: string): void {
    if (refusal) this.refusedServices.add(service);
    if (refusal === (this.refusals.get(service) ?? '')) return;
    this.refusals.set(service, refusal);
    if (refusal) this.context.log.info(`A JVM of ${service} has no agent yet. ${refusal}.`);
    this.context.onChange();
  }

  private note(jvm: Jvm, { failure, mayRetry, death }: AttachOutcome): void {
    const { log, onChange } = this.context;
    const name = `JVM ${jvm.pid} of ${jvm.service}`;
    if (!failure) log.info(`Attached to ${name}`);
    else if (!death && failure !== this.failure(jvm)) log.warn(`Cannot attach to ${name}. ${failure}.`);
    const delayMs = mayRetry ? Math.min(ageMs(jvm) / 4, MAX_RETRY_MS) : Number.POSITIVE_INFINITY;
    this.attempts.set(processKey(jvm), { failure, retryAtMs: Date.now() + delayMs });
    onChange();
  }

  private settingsFor(jvm: Jvm): AgentSettings {
    const { spools, attachOptions, records } = this.context;
    const spool = spools
      .map((path) => resolve(path))
      .find((path) => seesSameFile(jvm, path) && attempt(() => statSync(path).uid) === jvm.uid);
    const crash = records.crashReason(jvm, jvm.service);
    const isModeChosen = (parseAgentOptions(attachOptions).get('mode') ?? 'auto').toLowerCase() !== 'auto';
    const guard = crash && !isModeChosen && `mode=safepoint,reason=${escapeOptionValue(`crash guard: ${crash}`)}`;
    return { service: jvm.service, spool, options: [unwrapped(attachOptions), guard].filter(Boolean).join(',') };
  }
}
