import { storable } from '../profile/builder.ts';
import { MAX_RULES } from '../profile/control/rules.ts';
import type { JvmDescription } from '../profile/jvm-description.ts';
import { type Labels, MAX_LABEL_VALUE_LENGTH, MAX_LABELS } from '../profile/labels.ts';
import type { JvmControl } from '../proto/gen/fleetflame/v1/control_pb.ts';
import type { Hello } from '../proto/gen/fleetflame/v1/ingest_pb.ts';
import { type HostStatus, JvmState, type JvmStatus } from '../proto/gen/fleetflame/v1/status_pb.ts';

// A daemon's status as it is stored, with every text and list cut to a limit.

export type JvmStateName = 'profiled' | 'switched-off' | 'not-profiled' | 'ended' | 'ended-abruptly' | 'unknown';

export interface HostReport {
  name: string;
  daemonVersion: string;
  state: 'reporting' | 'stopped' | 'silent';
  transient: boolean;
  omittedJvms: number;
  spoolBytes: number;
  spoolWindows: number;
  spoolLimitBytes: number;
  droppedWindows: number;
  droppedSamples: number;
  setAsideWindows: number;
  setAsideSamples: number;
  lastProblem: string;
  lastProblemMs: number;
}

/** How a JVM stands to the rules; see `JvmControl` in the protocol. */
export interface ControlReport {
  obstacle: string;
  revision: number;
  samplingOff: boolean;
  allowsProbes: boolean;
  types: string[];
  remarks: { ruleIds: number[]; text: string; isRefusal: boolean }[];
}

export interface JvmReport extends JvmDescription {
  state: JvmStateName;
  reason: string;
  lastWindowMs: number;
  endMs: number;
  lostSeconds: number;
  samples: number;
  failedSamples: number;
  droppedSamples: number;
  /** Both are missing unless the JVM is running and has an agent. */
  labels?: Labels;
  control?: ControlReport;
}

export const MAX_JVMS = 1000;
const MAX_WARNINGS = 5;
const MAX_REMARKS = 2 * MAX_RULES;
const MAX_TYPES = 16;
const MAX_TEXT_LENGTH = 512;

const STATE_NAMES = new Map<JvmState, JvmStateName>([
  [JvmState.PROFILED, 'profiled'],
  [JvmState.NOT_PROFILED, 'not-profiled'],
  [JvmState.ENDED, 'ended'],
  [JvmState.ENDED_ABRUPTLY, 'ended-abruptly'],
]);

export const text = (value: string): string => storable(value, MAX_TEXT_LENGTH);

function controlReport({ obstacle, revision, samplingOff, allowsProbes, types, remarks }: JvmControl): ControlReport {
  return {
    obstacle: text(obstacle),
    revision: Number(revision),
    samplingOff,
    allowsProbes,
    types: types.slice(0, MAX_TYPES).map(text),
    remarks: remarks
      .slice(0, MAX_REMARKS)
      .map((each) => ({ ruleIds: each.ruleIds.slice(0, MAX_RULES), text: text(each.text), isRefusal: each.isRefusal })),
  };
}

function storableLabels(labels: Labels): Labels {
  const entries = Object.entries(labels).slice(0, MAX_LABELS);
  return Object.fromEntries(entries.map(([name, value]) => [text(name), storable(value, MAX_LABEL_VALUE_LENGTH)]));
}

export function jvmReport(jvm: JvmStatus): JvmReport {
  const state = STATE_NAMES.get(jvm.state) ?? 'unknown';
  return {
    service: text(jvm.service),
    instance: text(jvm.instance),
    pid: jvm.pid,
    command: text(jvm.command),
    state: state === 'profiled' && jvm.control?.samplingOff ? 'switched-off' : state,
    reason: text(jvm.reason),
    version: text(jvm.version),
    javaVersion: text(jvm.javaVersion),
    agentVersion: text(jvm.agentVersion),
    mode: text(jvm.mode),
    modeReason: text(jvm.modeReason),
    attachedLate: jvm.attachedLate,
    startMs: Number(jvm.startUnixMs),
    lastWindowMs: Number(jvm.lastWindowUnixMs),
    endMs: Number(jvm.endUnixMs),
    lostSeconds: jvm.lostMs / 1000,
    samples: Number(jvm.samples),
    failedSamples: Number(jvm.failedSamples),
    droppedSamples: Number(jvm.droppedSamples),
    warnings: jvm.warnings.slice(0, MAX_WARNINGS).map(text),
    ...(jvm.control && { labels: storableLabels(jvm.labels), control: controlReport(jvm.control) }),
  };
}

export function hostReport(hello: Hello, status: HostStatus): HostReport {
  return {
    name: text(hello.hostName),
    daemonVersion: text(hello.daemonVersion),
    state: status.stopping ? 'stopped' : 'reporting',
    transient: status.transient,
    omittedJvms: status.omittedJvms + Math.max(0, status.jvms.length - MAX_JVMS),
    spoolBytes: Number(status.spoolBytes),
    spoolWindows: status.spoolWindows,
    spoolLimitBytes: Number(status.spoolLimitBytes),
    droppedWindows: Number(status.droppedWindows),
    droppedSamples: Number(status.droppedSamples),
    setAsideWindows: Number(status.setAsideWindows),
    setAsideSamples: Number(status.setAsideSamples),
    lastProblem: text(status.lastProblem),
    lastProblemMs: Number(status.lastProblemUnixMs),
  };
}
