import { agentLibrary } from '../agent-options.ts';
import type { Jvm } from '../discovery/inspect.ts';
import { flagState, takesCheckpoints } from '../discovery/java-arguments.ts';
import { ageMs, isJavaLauncher, type ProcessId, readStat, readStatus, threadNames } from '../discovery/proc.ts';
import { readInProcess } from '../discovery/process-files.ts';
import { attempt, Handle } from '../folder.ts';
import { incompatibility } from './compatibility.ts';

export const IDLE_AGENT = "The agent is loaded but did not start; the JVM's stderr says why";
const EMBEDDED_JVM =
  'It is not the java launcher, and may stop on the signal that attaching takes. Use -agentpath or "fleetflame attach"';
const CHECKPOINTED_JVM =
  'It has -XX:CRaCCheckpointTo, and a file that the agent holds open would fail its checkpoint. Once it is restored, use "fleetflame attach"';
const MAX_LIBC_BYTES = 4 << 20;
const SETTLED_AGE_MS = 3000;
const USE_AGENTPATH = 'Start it with -agentpath instead';

/** Why the agent cannot be attached to a JVM that lacks it, from what is known already. */
export function knownObstacle(jvm: Jvm): string | undefined {
  const uid = process.geteuid?.();
  if (uid !== 0 && (uid !== jvm.uid || process.getegid?.() !== jvm.gid)) {
    return `It runs as user ${jvm.user}, group ${jvm.gid}. Run Fleetflame with those ids, or as root`;
  }
  if (jvm.kind === 'hidden') return 'Fleetflame may not look into it: that takes CAP_SYS_PTRACE';
  if (jvm.kind === 'openj9') return `It is OpenJ9, which attaches in another way. ${USE_AGENTPATH}`;
  if (jvm.acceptsAttach === false || flagState(jvm.options, 'DisableAttachMechanism')) {
    return `It was started with -XX:+DisableAttachMechanism. ${USE_AGENTPATH}`;
  }
  if (flagState(jvm.options, 'EnableDynamicAgentLoading') === false) {
    return `It was started with -XX:-EnableDynamicAgentLoading. ${USE_AGENTPATH}`;
  }
  return undefined;
}

/** The same, after checking its processor and C library too. */
export function obstacle(jvm: Jvm): string | undefined {
  const known = knownObstacle(jvm);
  if (known) return known;
  const executable = attempt(() => Handle.following(`/proc/${jvm.pid}/exe`).use((file) => file.readStart(64)));
  if (!executable) return 'Its executable cannot be read, so its processor is unknown';
  const libc = attempt(() => readInProcess(jvm.pid, jvm.libc, MAX_LIBC_BYTES));
  return incompatibility(agentLibrary().content, { executable, libcPath: jvm.libc, libc });
}

/** Why a rule must leave a JVM alone that someone who knows it may still attach to. */
export function ruleObstacle(jvm: Jvm): string | undefined {
  if (!isJavaLauncher(jvm.pid)) return EMBEDDED_JVM;
  return takesCheckpoints(jvm.options) ? CHECKPOINTED_JVM : undefined;
}

/** Why SIGQUIT must not be sent to a JVM at this moment, if so. It kills a process that is not ready for it. */
export function whyNotSignal(jvm: ProcessId): string | undefined {
  const names = threadNames(jvm.pid);
  // JDK 8 does not name its threads to the kernel. There, only the launcher is known to be a JVM and nothing else.
  const isUnnamedJvm = !names.has('VM Thread') && isJavaLauncher(jvm.pid) && ageMs(jvm) >= SETTLED_AGE_MS;
  const isReady = (names.has('Signal Dispatch') || isUnnamedJvm) && readStatus(jvm.pid)?.catchesSigquit;
  const stat = readStat(jvm.pid);
  if (stat?.startTicks !== jvm.startTicks) return 'It has ended';
  if (stat.isStopped) return 'It is stopped';
  return isReady ? undefined : 'It does not listen for SIGQUIT: it is still starting, or was started with -Xrs';
}
