import { resolve } from 'node:path';
import { UserError } from '../../../profile/errors.ts';
import { readStatus } from '../discovery/proc.ts';
import { attempt, type Folder, Handle } from '../folder.ts';
import { filesOfProcess, nameBehindLauncher, type OpenFile } from '../identity/launchers.ts';
import { readManifestAt, readOpenManifest } from '../identity/manifest.ts';
import { type HostIdentity, identifyRun } from '../identity/run-labels.ts';
import { chosenName } from '../identity/service-name.ts';
import type { NodePods, SpoolOwner } from '../kubernetes/node-pods.ts';
import { isAlive, locateProcess, type RunProcess } from './liveness.ts';
import type { RunRecord } from './records.ts';
import type { RunInfo } from './run-files.ts';

/** What the JVM's own files say of it. */
async function readProgram(
  info: RunInfo,
  running: RunProcess,
  ownerUid: number,
): Promise<Pick<RunRecord, 'manifest' | 'applicationName'>> {
  const isLive = running.pid !== 0 && isAlive(running, 0) && readStatus(running.pid)?.uid === ownerUid;
  // Another user's run.json must not make the daemon read files for them.
  const isOwn = ownerUid === process.geteuid?.() && running.pid === info.pid;
  const manifest =
    (isLive && (await readOpenManifest(running.pid, info.javaCommand, ownerUid))) ||
    (isOwn && (await readManifestAt(info.workingDirectory, info.javaCommand, info.jvmStartMs))) ||
    {};
  const ofProcess = isLive ? filesOfProcess(running.pid) : undefined;
  const open: OpenFile = (path) =>
    ofProcess?.(path) ?? (isOwn ? attempt(() => Handle.following(resolve(info.workingDirectory, path))) : undefined);
  return { manifest, applicationName: chosenName(info) ? '' : await nameBehindLauncher(info, manifest, open) };
}

/**
 * A run's record, or nothing while its pod is not known. The counts and the pod of an `earlier` record carry
 * on; other names follow the daemon's present flags.
 */
export async function describeRun(
  runId: string,
  folder: Folder,
  info: RunInfo,
  { host, pods, owner }: { host: HostIdentity; pods?: NodePods; owner?: SpoolOwner },
  earlier: RunRecord | undefined,
): Promise<RunRecord | undefined> {
  const ownerUid = folder.stats().uid;
  if (earlier && earlier.ownerUid !== ownerUid) throw new UserError("it has the id of another user's run");
  const running = earlier?.process ?? locateProcess(info, ownerUid, owner?.pod.uid);
  const pod = earlier ? earlier.pod : pods?.identify(running, info.jvmStartMs, owner);
  if (pod === 'unknown') return undefined;
  const { manifest, applicationName } = earlier ?? (await readProgram(info, running, ownerUid));
  const pid = running.pid || info.pid;
  const { service, labels, warnings } = identifyRun(runId, pid, { ...info, applicationName }, manifest, host, pod);
  const writtenMs = attempt(() => folder.entry('run.json').use((file) => file.stats().mtimeMs)) ?? 0;
  const { javaVersion, agentVersion, mode, modeReason, attachedLate } = info;
  const agentName = info.service || info.otelServiceName || info.javaCommand;
  const lastSignMs = Math.max(0, Math.min(Math.floor(writtenMs), Date.now()));
  return {
    agentStartMs: (!attachedLate && info.jvmStartMs) || lastSignMs,
    lastSignMs,
    lastWindowMs: 0,
    lastSequences: {},
    lastEndsMs: {},
    reportedDrops: {},
    gaps: {},
    samples: 0,
    failedSamples: 0,
    droppedSamples: 0,
    evictedWindows: 0,
    ...earlier,
    labels,
    agentName: agentName === service ? undefined : agentName,
    ownerUid,
    process: running,
    manifest,
    applicationName,
    pod,
    windowMs: info.windowNanos / 1e6,
    description: {
      service,
      instance: labels.instance,
      pid,
      command: info.javaCommand,
      version: labels.version ?? '',
      startMs: info.jvmStartMs,
      javaVersion,
      agentVersion,
      mode,
      modeReason,
      attachedLate,
      warnings,
    },
  };
}
