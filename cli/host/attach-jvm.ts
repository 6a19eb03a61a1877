import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { attachAgent } from '../../agent/host/attach/attach.ts';
import { inspectJvm } from '../../agent/host/discovery/inspect.ts';
import { readStat } from '../../agent/host/discovery/proc.ts';
import { checkOwnLabels } from '../../agent/host/identity/run-labels.ts';
import { quote, UserError } from '../../profile/errors.ts';
import type { Labels } from '../../profile/labels.ts';
import { printable } from '../../profile/printable.ts';
import { type ApiTarget, callApi } from '../api-client.ts';

interface AttachFlags {
  service?: string;
  label: Labels;
  spool?: string;
  options?: string;
}

/** Long enough for a JVM that has just been started to get ready. */
const PATIENCE_MS = 5000;

export async function attachCommand(pid: number, flags: AttachFlags): Promise<void> {
  checkOwnLabels(flags.label);
  const spool = flags.spool && resolve(flags.spool);
  for (const startMs = performance.now(); ; await sleep(500)) {
    const stat = readStat(pid);
    if (!stat) throw new UserError(`There is no process ${pid}. "fleetflame ps" lists the JVMs.`, 'not-found');
    const jvm = await inspectJvm(stat);
    if (!jvm) {
      throw new UserError(
        `Process ${pid} (${quote(stat.name)}) is not a JVM, or not one that this user may look into. "fleetflame ps" lists the JVMs.`,
      );
    }
    const service = flags.service ?? jvm.service;
    const { failure, mayRetry, death } = await attachAgent(jvm, {
      service,
      spool,
      labels: flags.label,
      options: flags.options,
    });
    if (!failure) {
      const daemon = `fleetflame agent${spool ? ` --spool ${spool}` : ''}`;
      console.log(
        `Attached to JVM ${pid} as service ${printable(service)}. "${daemon}" on this host delivers its profile.`,
      );
      return;
    }
    if (death) {
      const crashLog = death.crashLog ? ` Its crash log is ${death.crashLog.path}, as it saw the path.` : '';
      throw new UserError(
        `JVM ${pid} died during the attach. ${death.cause}.${crashLog} Start JVMs of this service with -agentpath instead.`,
      );
    }
    if (!mayRetry || performance.now() - startMs > PATIENCE_MS)
      throw new UserError(`Cannot attach to JVM ${pid}. ${failure}.`);
  }
}

export async function allowAttachCommand(service: string, target: ApiTarget): Promise<void> {
  await callApi(target, `services/${encodeURIComponent(service)}/attach-refusal`, {}, { method: 'DELETE' });
  console.log(`Daemons may attach to ${printable(service)} again.`);
}
