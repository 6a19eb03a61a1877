import { IDLE_AGENT, obstacle } from '../../agent/host/attach/obstacles.ts';
import type { Jvm } from '../../agent/host/discovery/inspect.ts';
import { findRun, openJvmSpools } from '../../agent/host/discovery/jvm-spools.ts';
import { JvmScanner } from '../../agent/host/discovery/scanner.ts';
import { attempt, Folder } from '../../agent/host/folder.ts';
import { messageOf } from '../../profile/errors.ts';
import { printableJson } from '../../profile/printable.ts';
import { printColumns } from '../output/columns.ts';

interface Listing {
  pid: number;
  user: string;
  service: string;
  javaVersion: string;
  command: string;
  profiled: boolean;
  /** Its agent has been told to stop sampling. */
  switchedOff: boolean;
  /** Empty if the JVM is not profiled, or its spool was not found. */
  mode: string;
  /** Why it is not profiled, or why its mode is not the usual one. */
  reason: string;
}

function whyNotProfiled(jvm: Jvm): string {
  if (jvm.agent === 'idle') return IDLE_AGENT;
  try {
    return (
      obstacle(jvm) ?? `No agent is loaded. Run "fleetflame attach ${jvm.pid}", or give the daemon an --attach rule`
    );
  } catch (error) {
    return messageOf(error);
  }
}

function listing(jvm: Jvm, morePaths: string[]): Listing {
  const { pid, user, command } = jvm;
  const profiled = jvm.agent === 'running';
  const spools = profiled
    ? [...openJvmSpools(jvm), ...morePaths.flatMap((path) => attempt(() => Folder.open(path)) ?? [])]
    : [];
  const run = spools.map((spool) => spool.use((open) => findRun(jvm, open))).find(Boolean);
  return {
    ...{ pid, user, service: run?.service || jvm.service, javaVersion: run?.javaVersion || jvm.javaVersion },
    ...{ command, profiled, switchedOff: run?.isSamplingOff ?? false, mode: run?.mode ?? '' },
    reason: profiled ? (run?.modeReason ?? '') : whyNotProfiled(jvm),
  };
}

function row({ pid, user, service, javaVersion, command, profiled, switchedOff, mode, reason }: Listing): string[] {
  const state = profiled ? `${switchedOff ? 'switched off' : 'profiled'}${mode && ` (${mode})`}` : 'not profiled';
  return [String(pid), user, service, javaVersion, command, reason ? `${state}: ${reason}` : state];
}

export async function psCommand(flags: { spool: string[]; json?: boolean }): Promise<void> {
  const listings = (await new JvmScanner().scan()).map((jvm) => listing(jvm, flags.spool));
  if (flags.json) {
    console.log(printableJson(listings));
  } else if (listings.length === 0) {
    console.error('No JVM is running on this host.');
  } else {
    printColumns(['PID', 'USER', 'SERVICE', 'JAVA', 'COMMAND', 'STATE'], listings.map(row));
  }
}
