import { isSnapshot } from '../../profile/model.ts';

/** The words for a profile type. */
export interface TypeWords {
  /** What it measures, for the list of types. */
  meaning: string;
  /** Its weight. */
  total: string;
  /** Its weight over time, for a title and for a narrow column. */
  rate: string;
  shortRate: string;
  /** For a type in nanoseconds: what one second of it in each second stands for. */
  rateUnit?: string;
  /** Why JVMs that are profiled may have none of it. */
  whenAbsent?: string;
}

const ONLY_PROBED = 'Calls are counted only while a probe is in.';
const THREADS = { shortRate: 'Threads', rateUnit: 'threads' };

const WORDS = new Map<string, TypeWords>([
  ['cpu', { meaning: 'running', total: 'CPU time', rate: 'Cores', shortRate: 'Cores', rateUnit: 'cores' }],
  [
    'wall',
    {
      meaning: 'running or waiting',
      total: 'Elapsed time',
      rate: 'Threads',
      ...THREADS,
      whenAbsent: 'Wall time is off unless a fleet rule or the agent option types= turns it on.',
    },
  ],
  [
    'alloc',
    {
      meaning: 'bytes allocated',
      total: 'Allocated',
      rate: 'Allocation rate',
      shortRate: 'Rate',
      whenAbsent: 'Allocation is sampled on JDK 11 and later.',
    },
  ],
  [
    'lock',
    {
      meaning: 'waiting for locks',
      total: 'Time waited',
      rate: 'Waiting threads',
      ...THREADS,
      whenAbsent: 'There are none while no thread waits for a lock.',
    },
  ],
  [
    'calls',
    { meaning: 'of probed methods', total: 'Calls', rate: 'Call rate', shortRate: 'Rate', whenAbsent: ONLY_PROBED },
  ],
  [
    'call_time',
    {
      meaning: 'in probed methods',
      total: 'Time in calls',
      rate: 'Calls under way',
      shortRate: 'Calls',
      rateUnit: 'calls under way',
      whenAbsent: ONLY_PROBED,
    },
  ],
]);

/** `unit` only matters for a type that an import brought. */
export function wordsOf(type: string, unit?: string): TypeWords {
  if (isSnapshot(type)) return { meaning: '', total: 'Average', rate: 'Level', shortRate: 'Level' };
  const rates = unit === 'nanoseconds' ? { rate: 'Threads', ...THREADS } : { rate: 'Rate', shortRate: 'Rate' };
  return WORDS.get(type) ?? { meaning: '', total: 'Total', ...rates };
}

/** The stored types to offer, the agent's own first. `call_latency` is only the stuff of percentiles. */
export function typeOptions(stored: string[]): [value: string, text: string][] {
  const own = [...WORDS].filter(([name]) => stored.includes(name));
  const others = stored.filter((name) => !WORDS.has(name) && name !== 'call_latency');
  return [
    ...own.map(([name, { meaning }]): [string, string] => [name, `${name}: ${meaning}`]),
    ...others.map((name): [string, string] => [name, name]),
  ];
}
