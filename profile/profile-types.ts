// Everything that differs from one profile type to the next. A new type needs its sampler, an entry here, and docs.

/** What the dashboard and the commands call a type. */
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

/** How often the agent samples a type: a time, a size or a count, as its unit is. The bounds are the agent's own. */
export interface Interval {
  least: string;
  most: string;
  example: string;
  /** Its name in the agent's options and control file, and in its `applied.json`. */
  option: string;
  appliedField: string;
}

/** What other tools call a type. */
interface OutsideNames {
  /** Sample types that always mean it. */
  pprof?: string[];
  /** Sample types that mean it, in its unit, unless the file has it already. The earlier is the more exact. */
  pprofSpare?: string[];
  /** async-profiler's engines, whose names stand for the type in OTLP. */
  otlp?: string[];
  /** The last part of an application's name in Pyroscope's text, as in `shop.alloc_space`. */
  folded?: string[];
  /** Pyroscope's `units`, which tell the type where the name does not. */
  foldedUnits?: string[];
  /** The id that we list, by which Grafana chooses a unit. Then the starts of other ids that dashboards use. */
  grafana?: string[];
}

export interface ProfileType {
  name: string;
  /** Our own types have a fixed unit. An imported one has this unit only where its file names none. */
  unit?: string;
  /** A sampler's values are estimates, and a probe's are counted. */
  source: 'sampler' | 'probe' | 'import';
  /** It says what is there at a moment, such as the heap in use. Over time it is averaged, not summed. */
  isSnapshot: boolean;
  /** A timer takes its samples, so a count of them stands for time. */
  isClocked?: boolean;
  /** The agent writes no window while nothing happens, so only `cpu` tells which JVMs ran, and for how long. */
  isSparse?: boolean;
  isOnByDefault?: boolean;
  /** A JVM that has none of it did none. With a type that is off by default, it may not have been asked. */
  canBeZero?: boolean;
  /** Its stacks may end in an allocated, locked or thrown class. */
  endsInClass: boolean;
  /** Go counts it from the start of the process, unless the client sends differences. */
  isRunningTotalInGo?: boolean;
  /** It serves other figures, and is not offered as a profile. */
  isHidden?: boolean;
  interval?: Interval;
  words?: TypeWords;
  names?: OutsideNames;
}

const ONLY_PROBED = 'Calls are counted only while a probe is in.';
const THREADS = { shortRate: 'Threads', rateUnit: 'threads' };

const DESCRIPTORS: Record<string, Partial<Omit<ProfileType, 'name'>>> = {
  cpu: {
    unit: 'nanoseconds',
    source: 'sampler',
    isClocked: true,
    isOnByDefault: true,
    interval: { least: '1ms', most: '1s', example: '10ms', option: 'interval', appliedField: 'intervalNanos' },
    words: { meaning: 'running', total: 'CPU time', rate: 'Cores', shortRate: 'Cores', rateUnit: 'cores' },
    names: {
      otlp: ['itimer', 'ctimer', 'perf_events', 'cpu-clock'],
      folded: ['cpu', 'itimer', 'ctimer'],
      grafana: ['process_cpu:cpu:nanoseconds:cpu:nanoseconds'],
    },
  },
  wall: {
    unit: 'nanoseconds',
    source: 'sampler',
    isClocked: true,
    isSparse: true,
    isOnByDefault: true,
    // Time passes in every JVM, so one with none was not sampling it.
    canBeZero: false,
    interval: {
      least: '1ms',
      most: '10s',
      example: '40ms',
      option: 'wall-interval',
      appliedField: 'wallIntervalNanos',
    },
    words: {
      meaning: 'running or waiting',
      total: 'Elapsed time',
      rate: 'Threads',
      ...THREADS,
      whenAbsent: 'A fleet rule or the agent option types= may have turned wall time off.',
    },
    names: { folded: ['wall'] },
  },
  alloc: {
    unit: 'bytes',
    source: 'sampler',
    isSparse: true,
    isOnByDefault: true,
    isRunningTotalInGo: true,
    interval: {
      least: '1k',
      most: '1g',
      example: '512k',
      option: 'alloc-interval',
      appliedField: 'allocIntervalBytes',
    },
    words: {
      meaning: 'bytes allocated',
      total: 'Allocated',
      rate: 'Allocation rate',
      shortRate: 'Rate',
      whenAbsent: 'Allocation is sampled on JDK 11 and later.',
    },
    names: {
      pprof: ['alloc_space'],
      pprofSpare: ['alloc_in_new_tlab_bytes', 'alloc_outside_tlab_bytes', 'alloc_sample_bytes', 'allocations'],
      otlp: ['object_sampler', 'alloc_tracer', 'j9_object_sampler'],
      folded: ['alloc_space', 'alloc_in_new_tlab_bytes', 'alloc_outside_tlab_bytes'],
      foldedUnits: ['bytes'],
      grafana: [
        'memory:alloc_space:bytes:space:bytes',
        'memory:alloc_in_new_tlab_bytes:bytes',
        'memory:alloc_sample_bytes:bytes',
      ],
    },
  },
  lock: {
    unit: 'nanoseconds',
    source: 'sampler',
    isSparse: true,
    isOnByDefault: true,
    interval: {
      least: '1us',
      most: '1s',
      example: '100us',
      option: 'lock-interval',
      appliedField: 'lockIntervalNanos',
    },
    words: {
      meaning: 'waiting for locks',
      total: 'Time waited',
      rate: 'Waiting threads',
      ...THREADS,
      whenAbsent: 'There are none while no thread waits for a lock.',
    },
    names: {
      pprof: ['delay'],
      pprofSpare: ['locks'],
      otlp: ['lock_tracer'],
      folded: ['lock_duration', 'mutex_duration'],
      foldedUnits: ['lock_nanoseconds'],
      grafana: ['mutex:delay:nanoseconds:contentions:count'],
    },
  },
  live: {
    unit: 'bytes',
    source: 'sampler',
    interval: {
      least: '1k',
      most: '1g',
      example: '512k',
      option: 'live-interval',
      appliedField: 'liveIntervalBytes',
    },
    words: {
      meaning: 'heap bytes still held',
      total: 'Held on average',
      rate: 'Live heap',
      shortRate: 'Held',
      whenAbsent:
        'The live heap is off unless a fleet rule or the agent option types=+live turns it on, from JDK 11. An object counts once it has survived a collection.',
    },
    names: { grafana: ['memory:live:bytes:space:bytes'] },
  },
  live_native: {
    unit: 'bytes',
    source: 'sampler',
    endsInClass: false,
    interval: {
      least: '1k',
      most: '1g',
      example: '64k',
      option: 'live_native-interval',
      appliedField: 'liveNativeIntervalBytes',
    },
    words: {
      meaning: 'native bytes not yet freed',
      total: 'Held on average',
      rate: 'Native memory',
      shortRate: 'Held',
      whenAbsent: 'Native memory is off unless a fleet rule or the agent option types=+live_native turns it on.',
    },
    names: { grafana: ['memory:live_native:bytes:space:bytes'] },
  },
  exceptions: {
    unit: 'count',
    source: 'sampler',
    isSparse: true,
    endsInClass: true,
    interval: {
      least: '1',
      most: '1000000',
      example: '10',
      option: 'exceptions-interval',
      appliedField: 'exceptionsInterval',
    },
    words: {
      meaning: 'created',
      total: 'Exceptions',
      rate: 'Exception rate',
      shortRate: 'Rate',
      whenAbsent:
        'Exceptions are off unless a fleet rule or the agent option types=+exceptions turns them on. Only those with a stack trace count.',
    },
    names: {
      pprof: ['exception'],
      folded: ['exceptions'],
      foldedUnits: ['exceptions'],
      grafana: ['exceptions:exceptions:count:exceptions:count', 'exceptions:exception:count'],
    },
  },
  lock_holder: {
    unit: 'nanoseconds',
    source: 'sampler',
    isSparse: true,
    words: {
      meaning: 'holding locks that others wait for',
      total: 'Time that others waited',
      rate: 'Threads kept waiting',
      ...THREADS,
      whenAbsent: 'Holders are sampled with the type lock, while threads wait for a lock.',
    },
  },
  deadlock: {
    unit: 'count',
    source: 'sampler',
    isSparse: true,
    endsInClass: true,
    words: { meaning: 'threads that block each other', total: 'Threads', rate: 'Rate', shortRate: 'Rate' },
  },
  exits: { unit: 'count', source: 'probe', isSparse: true, isHidden: true },
  calls: {
    unit: 'count',
    source: 'probe',
    isSparse: true,
    words: {
      meaning: 'of probed methods',
      total: 'Calls',
      rate: 'Call rate',
      shortRate: 'Rate',
      whenAbsent: ONLY_PROBED,
    },
  },
  call_time: {
    unit: 'nanoseconds',
    source: 'probe',
    isSparse: true,
    words: {
      meaning: 'in probed methods',
      total: 'Time in calls',
      rate: 'Calls under way',
      shortRate: 'Calls',
      rateUnit: 'calls under way',
      whenAbsent: ONLY_PROBED,
    },
  },
  call_latency: { unit: 'count', source: 'probe', isSparse: true, isHidden: true },
  requests: { unit: 'count', source: 'probe', isSparse: true, isHidden: true },

  alloc_objects: {
    unit: 'count',
    isRunningTotalInGo: true,
    names: { folded: ['alloc_objects'], foldedUnits: ['objects'], grafana: ['memory:alloc_objects:count:space:bytes'] },
  },
  alloc_samples: {
    unit: 'count',
    names: {
      pprofSpare: ['alloc_in_new_tlab_objects', 'alloc_outside_tlab_objects', 'alloc_sample_objects'],
      folded: ['alloc_in_new_tlab_objects', 'alloc_outside_tlab_objects'],
    },
  },
  inuse_space: {
    unit: 'bytes',
    names: { folded: ['inuse_space'], foldedUnits: ['bytes'], grafana: ['memory:inuse_space:bytes:space:bytes'] },
  },
  inuse_objects: {
    unit: 'count',
    names: {
      folded: ['inuse_objects', 'live'],
      foldedUnits: ['objects'],
      grafana: ['memory:inuse_objects:count:space:bytes'],
    },
  },
  goroutine: {
    unit: 'count',
    names: {
      pprofSpare: ['goroutines'],
      folded: ['goroutines'],
      foldedUnits: ['goroutines'],
      grafana: ['goroutines:goroutine:count:goroutine:count'],
    },
  },
  contentions: {
    unit: 'count',
    names: {
      folded: ['lock_count', 'mutex_count'],
      foldedUnits: ['lock_samples'],
      grafana: ['mutex:contentions:count:contentions:count'],
    },
  },
  block_delay: {
    unit: 'nanoseconds',
    names: { folded: ['block_duration'], grafana: ['block:delay:nanoseconds:contentions:count'] },
  },
  block_contentions: {
    unit: 'count',
    names: { folded: ['block_count'], grafana: ['block:contentions:count:contentions:count'] },
  },
  wait: { unit: 'nanoseconds' },
};

/** An import may bring any type. What its descriptor does not say is told by the conventions of its name. */
function described(name: string, descriptor?: Partial<ProfileType>): ProfileType {
  return {
    name,
    source: 'import',
    isSnapshot: /^(?:inuse_|live(?:_|$)|goroutine(?:s|leak)?$|threadcreate$)/.test(name),
    endsInClass: /^(?:alloc|lock|inuse_|live)/.test(name),
    canBeZero: descriptor?.isSparse && descriptor.isOnByDefault,
    ...descriptor,
  };
}

const PROFILE_TYPES = Object.entries(DESCRIPTORS).map(([name, descriptor]) => described(name, descriptor));
const BY_NAME = new Map(PROFILE_TYPES.map((type) => [type.name, type]));

export function profileType(name: string): ProfileType {
  return BY_NAME.get(name) ?? described(name);
}

/** The types that the agent writes. */
export const OWN_TYPES = PROFILE_TYPES.filter(({ source }) => source !== 'import');

export type SampledType = ProfileType & { interval: Interval };
/** The types that rules and options turn on and off. */
export const SAMPLERS = OWN_TYPES.filter((type): type is SampledType => type.interval !== undefined);

/** As an option lists them: `cpu+wall+…`. */
export const SAMPLER_LIST = SAMPLERS.map(({ name }) => name).join('+');

export function isSnapshot(name: string): boolean {
  return profileType(name).isSnapshot;
}

export function isCounted(name: string): boolean {
  return profileType(name).source === 'probe';
}

/** The unit of one of the agent's own types. Any other type has the unit that it is sent with. */
export function fixedUnit(name: string): string | undefined {
  const { source, unit } = profileType(name);
  return source === 'import' ? undefined : unit;
}

/** Each name that a format has for a type, in the table's order. */
export function outsideNames(format: keyof OutsideNames): [outside: string, type: ProfileType][] {
  return PROFILE_TYPES.flatMap((type) =>
    (type.names?.[format] ?? []).map((name): [string, ProfileType] => [name, type]),
  );
}

/** `unit` only matters for a type that an import brought. */
export function wordsOf(name: string, unit?: string): TypeWords {
  const { words, isSnapshot: isLevel } = profileType(name);
  if (words) return words;
  if (isLevel) return { meaning: '', total: 'Average', rate: 'Level', shortRate: 'Level' };
  const rates = unit === 'nanoseconds' ? { rate: 'Threads', ...THREADS } : { rate: 'Rate', shortRate: 'Rate' };
  return { meaning: '', total: 'Total', ...rates };
}
