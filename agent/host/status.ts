import { create, type MessageInitShape } from '@bufbuild/protobuf';
import {
  type HostStatus,
  HostStatusSchema,
  JvmState,
  type JvmStatusSchema,
} from '../../proto/gen/fleetflame/v1/status_pb.ts';
import { cut } from './identity/service-name.ts';
import type { Outbox } from './outbox/outbox.ts';
import { type RunRecord, type RunRecords, untimedWarning } from './spool/records.ts';

export type JvmReport = MessageInitShape<typeof JvmStatusSchema>;
export type SteeringReport = Pick<JvmReport, 'labels' | 'control' | 'warnings'>;

const MAX_JVMS = 1000;
const MAX_TEXT_LENGTH = 512;
/** Text in one report. At three bytes a character it is still within gRPC's limit. */
const MAX_TOTAL_TEXT_LENGTH = 1_000_000;

const uint64 = (value: number): bigint => BigInt(Math.min(Math.round(value), Number.MAX_SAFE_INTEGER));
const uint32 = (value: number): number => Math.min(value, 2 ** 32 - 1);

function runReport(record: RunRecord, lostByDaemon: number, steered: SteeringReport = { control: {} }): JvmReport {
  const { end, description, untimedThreads } = record;
  const { startMs, pid, ...texts } = description;
  const endedState = end?.isAbrupt ? JvmState.ENDED_ABRUPTLY : JvmState.ENDED;
  return {
    ...texts,
    ...(!end && steered),
    warnings: [
      ...(untimedThreads ? [untimedWarning(untimedThreads)] : []),
      ...description.warnings,
      ...((!end && steered.warnings) || []),
    ],
    pid: uint32(pid),
    state: end ? endedState : JvmState.PROFILED,
    reason: end?.reason,
    startUnixMs: uint64(startMs),
    lastWindowUnixMs: uint64(record.lastWindowMs),
    endUnixMs: uint64(end?.atMs ?? 0),
    lostMs: uint32(end?.lostMs ?? 0),
    samples: uint64(record.samples),
    failedSamples: uint64(record.failedSamples),
    droppedSamples: uint64(record.droppedSamples + lostByDaemon),
  };
}

/** The first reports that fit in one message, with their texts cut to the protocol's limit. */
function fitting(reports: JvmReport[]): JvmReport[] {
  let textLength = 0;
  const fit = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fit);
    if (typeof value === 'object' && value !== null) return fitFields(value);
    if (typeof value !== 'string') return value;
    textLength += Math.min(value.length, MAX_TEXT_LENGTH);
    return cut(value, MAX_TEXT_LENGTH);
  };
  const fitFields = (fields: object): object =>
    Object.fromEntries(Object.entries(fields).map(([field, value]) => [field, fit(value)]));
  return reports.slice(0, MAX_JVMS).flatMap(({ labels = {}, ...report }) => {
    // Labels have limits of their own, and a cut one would match other selectors.
    textLength += Object.entries(labels).flat().join('').length;
    const fitted = { ...fitFields(report), labels };
    return textLength <= MAX_TOTAL_TEXT_LENGTH ? [fitted] : [];
  });
}

/** `steered` has more about the runs that are open, by id. */
export function hostStatus(
  outbox: Outbox,
  records: RunRecords,
  steered: Map<string, SteeringReport>,
  unprofiled: JvmReport[],
): HostStatus {
  const { dropped, setAside, lastProblem, losses } = outbox.ledger.state;
  const runs = Object.entries(records.runs)
    .sort(([, a], [, b]) => (b.end?.atMs ?? 0) - (a.end?.atMs ?? 0))
    .map(([runId, record]) => runReport(record, losses[runId]?.samples ?? 0, steered.get(runId)));
  const inState = (state: JvmState): JvmReport[] => runs.filter((run) => run.state === state);
  const all = [
    ...inState(JvmState.PROFILED),
    ...unprofiled,
    ...inState(JvmState.ENDED_ABRUPTLY),
    ...inState(JvmState.ENDED),
  ];
  const jvms = fitting(all);
  return create(HostStatusSchema, {
    spoolBytes: uint64(outbox.windows.bytes),
    spoolWindows: outbox.size,
    spoolLimitBytes: uint64(outbox.limits.maxBytes),
    droppedWindows: uint64(dropped.windows),
    droppedSamples: uint64(dropped.samples),
    setAsideWindows: uint64(setAside.windows),
    setAsideSamples: uint64(setAside.samples),
    lastProblem: cut(lastProblem.text, MAX_TEXT_LENGTH),
    lastProblemUnixMs: uint64(lastProblem.atMs),
    jvms,
    omittedJvms: all.length - jvms.length,
  });
}
