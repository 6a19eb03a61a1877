declare const __ENV: Record<string, string | undefined>;

function wholeNumber(name: string, fallback: number, min: number, max: number): number {
  const value = Number(__ENV[name] || fallback);
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new Error(`${name} must be a whole number from ${min} to ${max}.`);
}

/** docs/load-tests.md explains each variable. */
export const settings = {
  url: __ENV.LOAD_URL || 'http://127.0.0.1:4040',
  server: __ENV.LOAD_SERVER || '127.0.0.1:4041',
  isTls: /^(1|true)$/.test(__ENV.LOAD_TLS ?? ''),
  hosts: wholeNumber('LOAD_HOSTS', 10, 1, 1000),
  jvmsPerHost: wholeNumber('LOAD_JVMS_PER_HOST', 5, 1, 50),
  services: wholeNumber('LOAD_SERVICES', 4, 1, 100),
  stacks: wholeNumber('LOAD_STACKS', 2000, 1, 200_000),
  samples: wholeNumber('LOAD_SAMPLES', 1000, 2, 10_000),
  windows: wholeNumber('LOAD_WINDOWS', 6, 1, 360),
  windowMs: wholeNumber('LOAD_WINDOW_MS', 10_000, 100, 60_000),
  readers: wholeNumber('LOAD_READERS', 2, 1, 100),
  queriesPerReader: wholeNumber('LOAD_QUERIES_PER_READER', 60, 1, 10_000),
  ackMs: wholeNumber('LOAD_ACK_P99_MS', 5000, 0, 600_000),
  queryMs: wholeNumber('LOAD_QUERY_P95_MS', 1000, 0, 600_000),
};

/** Headers, or gRPC's metadata. */
export function authorisation(scope: 'INGEST' | 'READ'): Record<string, string> {
  const token = (__ENV[`LOAD_${scope}_TOKEN`] || __ENV.LOAD_TOKEN)?.trim();
  return token ? { authorization: `Bearer ${token}` } : {};
}

export const PERIOD_NS = 10_000_000;
export const RUN_MS = settings.windows * settings.windowMs;

/** What `setup` hands to every virtual user. */
export interface Run {
  /** The value of the label `load_run`, which tells this run's windows from others. */
  id: string;
  startMs: number;
  /** The ids of the recurring stacks, end to end, in base 64. */
  stackIds: string;
}

export function serviceName(jvm: number): string {
  return `load-test-${jvm % settings.services}`;
}
