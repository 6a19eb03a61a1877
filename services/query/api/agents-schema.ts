import { type Static, Type } from 'typebox';

export const text = (description: string): Type.TString => Type.String({ description });
export const number = (description: string): Type.TNumber => Type.Number({ description });

export const JvmState = Type.Enum(['profiled', 'switched-off', 'not-profiled', 'ended', 'ended-abruptly', 'unknown'], {
  description:
    '`switched-off`: it runs, and has stopped sampling as it was told to. `ended-abruptly`: killed or crashed, with no last window. `unknown`: it ran when its daemon last reported, but that daemon is stopped or silent.',
});
export type JvmState = Static<typeof JvmState>;

export const AgentsQuery = Type.Object({
  service: Type.Optional(
    Type.String({ maxLength: 512, description: 'Keep the JVMs of this service, and their hosts.' }),
  ),
  hostId: Type.Optional(Type.String({ maxLength: 512, description: 'Keep this host and its JVMs.' })),
  state: Type.Optional(JvmState),
  search: Type.Optional(
    Type.String({
      maxLength: 512,
      description: 'Keep JVMs whose host, service, instance, command or pid contains this text, in any letter case.',
    }),
  ),
  limit: Type.Integer({ minimum: 0, maximum: 10_000, default: 200, description: 'Most hosts, and most JVMs.' }),
});
export type AgentsQuery = Static<typeof AgentsQuery>;

export const AgentHost = Type.Object({
  id: text('Names the daemon across its restarts.'),
  name: text('The name of the host.'),
  daemonVersion: Type.String(),
  state: Type.Enum(['reporting', 'stopped', 'silent'], {
    description:
      '`stopped`: the daemon said that it was exiting. `silent`: no report for two minutes and no goodbye, or its token was revoked.',
  }),
  reason: text('Why it no longer reports; else empty.'),
  transient: Type.Boolean({ description: 'The daemon serves one `fleetflame run`.' }),
  lastSeenMs: number("When its last report came, by the server's clock."),
  jvms: number('JVMs in its report, whatever the filter.'),
  omittedJvms: number('JVMs left out of its report, past the first 1,000.'),
  spoolBytes: number('Size of the windows that await delivery.'),
  spoolWindows: number('Their number.'),
  spoolLimitBytes: number('Past this size the oldest are dropped.'),
  droppedWindows: number(
    'Windows deleted to keep within the limits of the spool, or as too old for the server, since the spool was made.',
  ),
  droppedSamples: number('Samples in them.'),
  setAsideWindows: number('Damaged or rejected windows, since the spool was made.'),
  setAsideSamples: number('Samples in them, where they could be read.'),
  lastProblem: text('The latest thing that went wrong, or empty.'),
  lastProblemMs: number('When; 0 if never.'),
});
export type AgentHost = Static<typeof AgentHost>;

export const AgentJvm = Type.Object({
  hostId: Type.String(),
  hostName: Type.String(),
  service: Type.String(),
  instance: text('Its `instance` label; empty if it is not profiled.'),
  pid: Type.Number(),
  command: text('The main class or jar.'),
  state: JvmState,
  reason: text('Why it is not profiled or its state is unknown, or what is known of its abrupt end; else empty.'),
  version: text('Its `version` label, or empty.'),
  javaVersion: Type.String(),
  agentVersion: Type.String(),
  mode: text('`async` or `safepoint`; empty if it is not profiled.'),
  modeReason: text('Why, when the mode is not the usual choice.'),
  types: Type.Array(Type.String(), { description: 'What it samples now.' }),
  attachedLate: Type.Boolean({ description: 'The agent was loaded into a running JVM.' }),
  startMs: number('When the JVM started; 0 if unknown.'),
  lastWindowMs: number('The end of its newest window; 0 if it has none.'),
  endMs: number('When it ended; 0 while it runs.'),
  lostSeconds: number('After an abrupt end: the most time that no window covers.'),
  samples: number('Samples that the daemon has collected from this run.'),
  failedSamples: number('Those of them whose stack could not be walked.'),
  droppedSamples: number('Samples lost outright, in the JVM or in the daemon.'),
  warnings: Type.Array(Type.String(), { description: 'Such as a label that was not valid and was left out.' }),
});
export type AgentJvm = Static<typeof AgentJvm>;

export const AttachRefusal = Type.Object({
  service: Type.String(),
  atMs: number('When the server learnt that a JVM had died during an attach.'),
  hostName: Type.String(),
  pid: Type.Number(),
  javaVersion: Type.String(),
  evidence: text("What the JVM's crash log says, and where on that host it is kept."),
});
export type AttachRefusal = Static<typeof AttachRefusal>;

export const RefusedService = Type.Object({ name: Type.String({ maxLength: 512 }) });

export const AgentsAnswer = Type.Object({
  nowMs: number("The server's clock."),
  hostCount: number('Hosts that match, before the limit.'),
  jvmCount: number('JVMs that match, before the limit.'),
  states: Type.Array(Type.Object({ state: JvmState, jvms: Type.Number() }), {
    description: 'JVMs in each state that has any, under every filter but `state`.',
  }),
  attachRefusals: Type.Array(AttachRefusal, {
    description: 'The services that no daemon attaches to, newest first. Of the filters, only `service` applies.',
  }),
  hosts: Type.Array(AgentHost, {
    description:
      'Silent hosts and those with a problem in the last day first, then by name. A host is forgotten a day after its last report; that of a `fleetflame run`, after an hour.',
  }),
  jvms: Type.Array(AgentJvm, {
    description: 'Abrupt ends first, then JVMs with losses or warnings, then running ones; within each, by service.',
  }),
});
export type AgentsAnswer = Static<typeof AgentsAnswer>;
