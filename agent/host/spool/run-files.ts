import { type ExitCause, isExitCause } from '../../../profile/exit-causes.ts';
import type { Labels } from '../../../profile/labels.ts';
import { OWN_TYPES } from '../../../profile/profile-types.ts';
import { attempt, causeOf, errorCode, type Folder } from '../folder.ts';

const MAX_JSON_BYTES = 256 << 10;
const MAX_TEXT_LENGTH = 4096;

const RUN_DEFAULTS = {
  pid: 0,
  pidNamespace: 0,
  processStartTicks: 0,
  bootId: '',
  jvmStartMs: 0,
  agentVersion: '',
  service: '',
  javaVersion: '',
  mode: '',
  modeReason: '',
  attachedLate: false,
  windowNanos: 10e9,
  javaCommand: '',
  classPath: '',
  workingDirectory: '',
  otelServiceName: '',
  otelResourceAttributes: '',
};

/** What `run.json` says; see docs/spool.md. `damage` is why it could not be read, if so. */
export type RunInfo = typeof RUN_DEFAULTS & { labels: Labels; properties: Record<string, string>; damage: string };

export function readObject(folder: Folder, name: string): Record<string, unknown> {
  const value: unknown = JSON.parse(new TextDecoder().decode(folder.read(name, MAX_JSON_BYTES)));
  if (typeof value !== 'object' || value === null || Array.isArray(value)) throw new Error('it is not a JSON object');
  return value as Record<string, unknown>;
}

/** The fields of `defaults`, taken from `source` where it has a sane value of the same type. */
export function fieldsLike<Fields extends object>(defaults: Fields, source: Record<string, unknown>): Fields {
  const fields = Object.entries(defaults).map(([name, fallback]) => {
    const value = source[name];
    if (typeof value !== typeof fallback) return [name, fallback];
    if (typeof value === 'number') return [name, Number.isSafeInteger(value) && value >= 0 ? value : fallback];
    return [name, typeof value === 'string' ? value.slice(0, MAX_TEXT_LENGTH) : value];
  });
  return Object.fromEntries(fields);
}

function textFields(source: unknown): Record<string, string> {
  return Object.fromEntries(Object.entries(source ?? {}).filter(([, value]) => typeof value === 'string'));
}

/** Nothing while the folder has no `run.json`. A damaged one gives defaults, so that the run's windows still count. */
export function readRunInfo(folder: Folder): RunInfo | undefined {
  try {
    const source = readObject(folder, 'run.json');
    return {
      ...fieldsLike(RUN_DEFAULTS, source),
      labels: textFields(source.labels),
      properties: textFields(source.properties),
      damage: '',
    };
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined;
    if (errorCode(error) !== '') throw error;
    // The parser's own message quotes the file.
    return {
      ...RUN_DEFAULTS,
      labels: {},
      properties: {},
      damage: error instanceof SyntaxError ? 'it is not JSON' : causeOf(error),
    };
  }
}

export interface RunEnd {
  endMs: number;
  droppedSamples: number;
  droppedByType: Record<string, number>;
}

export function readEnd(folder: Folder): RunEnd {
  const source = attempt(() => readObject(folder, 'end.json')) ?? {};
  const { endMs, droppedSamples } = fieldsLike({ endMs: 0, droppedSamples: 0 }, source);
  const noDrops = Object.fromEntries(OWN_TYPES.map(({ name }) => [name, 0]));
  return {
    endMs: endMs || Date.now(),
    droppedSamples,
    droppedByType: fieldsLike(noDrops, Object(source.droppedByType)),
  };
}

export interface RunExit {
  cause: ExitCause;
  /** Missing if the time is not known. */
  atMs?: number;
}

/** Why the JVM ended, if its agent could tell. */
export function readExit(folder: Folder): RunExit | undefined {
  const { cause } = fieldsLike({ cause: '' }, attempt(() => readObject(folder, 'exit.json')) ?? {});
  if (!isExitCause(cause)) return undefined;
  return { cause, atMs: attempt(() => folder.entry('exit.json').use((file) => file.stats().mtimeMs)) };
}

/** What is left to know of a run whose windows another agent deleted. */
export interface Eviction {
  endMs: number;
  types: string[];
}

export function readEviction(folder: Folder): Eviction | undefined {
  const source = attempt(() => readObject(folder, 'evicted.json'));
  const { endMs, types } = fieldsLike({ endMs: Date.now(), types: '' }, source ?? {});
  return source && { endMs, types: types.split('+') };
}

/** The evidence that a JVM died in a stack walk, if there is any. The file may be empty. */
export function readCrashReason(folder: Folder): string | undefined {
  if (!folder.has('crash.json')) return undefined;
  const { reason } = fieldsLike({ reason: '' }, attempt(() => readObject(folder, 'crash.json')) ?? {});
  return reason.slice(0, 200) || 'A JVM died in a stack walk';
}
