import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { messageOf } from '../../../profile/errors.ts';
import { unwrapped } from '../../../profile/settings.ts';
import type { Log } from '../../../runtime/log.ts';
import type { Stoppable } from '../../../runtime/shutdown.ts';
import { type AgentSettings, escapeOptionValue, parseAgentOptions } from '../agent-options.ts';
import type { Jvm } from '../discovery/inspect.ts';
import { ageMs, isJavaLauncher, isRunning, processKey } from '../discovery/proc.ts';
import { attempt } from '../folder.ts';
import type { RunRecords } from '../spool/records.ts';
import { type AttachOutcome, attachAgent, seesSameFile } from './attach.ts';
import { EMBEDDED_JVM, obstacle } from './obstacles.ts';

export interface AttacherContext {
  /** The daemon's `--spool` folders. */
  spools: string[];
  attachOptions: string;
  records: RunRecords;
  log: Log;
  onChange(): void;
}

/** Leaves alone tools that run for a moment, and JVMs that are still starting. */
const MIN_AGE_MS = 3000;
const MAX_RETRY_MS = 300_000;

interface Attempt {
  outcome?: AttachOutcome;
  retryAtMs: number;
}

/** Attaches to JVMs one at a time, in the background. It signals a JVM at most once. */
export class Attacher implements Stoppable {
  private readonly attempts = new Map<string, Attempt>();
  private queue: Promise<void> = Promise.resolve();
  private isStopping = false;

  constructor(private readonly context: AttacherContext) {}

  /** Why attaching failed, or empty. */
  failure(jvm: Jvm): string {
    return this.attempts.get(processKey(jvm))?.outcome?.failure ?? '';
  }

  /** Takes all the JVMs that should have an agent and do not. */
  attachTo(jvms: Jvm[], mustWait: (jvm: Jvm) => boolean): void {
    const keys = new Set(jvms.map(processKey));
    for (const [key, { outcome, retryAtMs }] of this.attempts) {
      if ((outcome || retryAtMs === 0) && !keys.has(key)) this.attempts.delete(key);
    }
    for (const jvm of jvms) {
      const record = this.attempts.get(processKey(jvm)) ?? { retryAtMs: 0 };
      if (mustWait(jvm) || ageMs(jvm) < MIN_AGE_MS || record.retryAtMs > Date.now()) continue;
      record.retryAtMs = Number.POSITIVE_INFINITY;
      this.attempts.set(processKey(jvm), record);
      this.queue = this.queue.then(async () => {
        // A stop may have come while it waited for its turn.
        if (mustWait(jvm)) record.retryAtMs = 0;
        else await this.attach(jvm, record);
      });
    }
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await this.queue;
  }

  private async attach(jvm: Jvm, record: Attempt): Promise<void> {
    if (this.isStopping) return;
    const { log, onChange } = this.context;
    const outcome = await this.outcomeOf(jvm).catch((error) => ({ failure: messageOf(error), mayRetry: false }));
    const name = `JVM ${jvm.pid} of ${jvm.service}`;
    if (!outcome.failure) log.info(`Attached to ${name}`);
    else if (outcome.failure !== record.outcome?.failure) log.warn(`Cannot attach to ${name}. ${outcome.failure}.`);
    record.outcome = outcome;
    if (outcome.mayRetry) record.retryAtMs = Date.now() + Math.min(ageMs(jvm) / 4, MAX_RETRY_MS);
    onChange();
  }

  private async outcomeOf(jvm: Jvm): Promise<AttachOutcome> {
    if (!isRunning(jvm)) return { failure: 'It has ended', mayRetry: false };
    if (!isJavaLauncher(jvm.pid)) return { failure: obstacle(jvm) ?? EMBEDDED_JVM, mayRetry: false };
    return attachAgent(jvm, this.settingsFor(jvm));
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
