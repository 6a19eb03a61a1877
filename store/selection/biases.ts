import { ATTACHED_LATE_LABEL, JAVA_VERSION_LABEL, type Labels, labelValue, MODE_LABEL } from '../../profile/labels.ts';
import { SAMPLERS } from '../../profile/profile-types.ts';
import { MINUTE_MS, type TimeRange } from '../../profile/time.ts';
import { type Group, listLabelSets } from '../catalog.ts';
import type { Reader } from './reader.ts';
import { livesIn, type SelectedService, type Setup, someNames } from './scope.ts';
import { unseenWaitWarnings } from './unseen-waits.ts';

const SETUP_LABELS = [MODE_LABEL, JAVA_VERSION_LABEL, ATTACHED_LATE_LABEL];
/** The agent writes no window of these types where it sees nothing or cannot look, so only `cpu` tells which JVMs there were. */
export const TYPES_BESIDE_CPU = [
  ...SAMPLERS.filter(({ isSparse }) => isSparse).map(({ name }) => name),
  'lock_holder',
  'live',
];

function setupOf({ serviceId, labels }: { serviceId: number; labels: Labels }): Setup {
  const [mode, javaVersion, attachedLate] = SETUP_LABELS.map((name) => labelValue(labels, name));
  return { serviceId, mode, javaVersion, isAttachedLate: attachedLate === 'true' };
}

/** The distinct setups of the selected processes that ran in the range. */
export async function setupsOf({ sql }: Reader, services: SelectedService[], range: TimeRange): Promise<Setup[]> {
  const groups = services.flatMap(({ wholeGroups }) => wholeGroups).filter((group) => livesIn(group, range));
  const series = services.flatMap(({ service, series }) =>
    series.filter((one) => livesIn(one, range)).map(({ labels }) => ({ serviceId: service.id, labels })),
  );
  const kinds = new Set([...groups, ...series].map(({ labels }) => JSON.stringify(setupOf({ serviceId: 0, labels }))));
  // Only its series tell whether a group was silent all through the range, or what a label with many values holds.
  const isInDoubt = ({ firstMs, lastMs, instanceLabels }: Group): boolean =>
    instanceLabels.some((name) => SETUP_LABELS.includes(name)) ||
    (kinds.size > 1 && firstMs < range.fromMs && lastMs > range.toMs + MINUTE_MS);
  const looked = await listLabelSets(sql, groups.filter(isInDoubt), range, SETUP_LABELS);
  const setups = [...groups.filter((group) => !isInDoubt(group)), ...series, ...looked].map(setupOf);
  return [...new Map(setups.map((setup) => [JSON.stringify(setup), setup])).values()];
}

/** NaN if it is not known. */
function jdkOf({ javaVersion }: Setup): number {
  return Number(/^(?:1\.)?(\d+)/.exec(javaVersion)?.[1]);
}

export function modesOf(setups: Setup[]): string[] {
  return [...new Set(setups.map(({ mode }) => mode))].filter((mode) => mode !== '').sort();
}

const FAST_THROWS =
  'Hot code may throw a null-pointer, bounds, cast or arithmetic exception that the JVM made in advance, which is not counted.';

const BIASES: { types: string[]; appliesTo(setup: Setup): boolean; warning: string }[] = [
  {
    types: ['cpu'],
    appliesTo: ({ mode }) => mode === 'safepoint',
    warning:
      'Sampled in safepoint mode, which shifts time from tight loops and inlined methods to their callers, and up to JDK 25 shows virtual threads as their carriers.',
  },
  {
    types: ['cpu', 'wall'],
    appliesTo: ({ isAttachedLate }) => isAttachedLate,
    warning:
      'Includes JVMs that were attached to while running. Code compiled before that hides its small inlined methods, and some classes built by Kotlin before 1.8 have no lines.',
  },
  {
    types: ['cpu'],
    appliesTo: ({ mode }) => mode === 'jfr',
    warning:
      "Includes CPU from the JDK's recorder, which samples only Java code and only a few threads at a time. It misses time in native code, the collector and the compiler, and takes a thread that waits for a processor for a running one.",
  },
  {
    types: ['lock_holder'],
    appliesTo: ({ mode }) => mode === 'async',
    warning: 'Holders are sampled from up to a second after contention begins, so totals can read lower than in lock.',
  },
  {
    types: ['lock', 'wait'],
    appliesTo: ({ mode }) => mode === 'jfr',
    warning: "Includes the JDK's recorder, which leaves out waits shorter than its threshold, by default 20 ms.",
  },
  {
    types: ['cpu'],
    appliesTo: ({ mode }) => mode === 'runnable',
    warning:
      'Includes CPU estimated from wall-clock samples, which counts a thread that waits for a processor as running.',
  },
  {
    types: ['alloc', 'live'],
    appliesTo: (setup) => setup.mode !== 'jfr' && jdkOf(setup) >= 11 && jdkOf(setup) < 25,
    warning:
      'Includes JVMs before JDK 25. Where a thread alternates between small objects and ones of about 100 KB, either can be off by up to 20%, or by 30% with an earlier release of the agent or another profiler.',
  },
  {
    types: ['live'],
    appliesTo: ({ isAttachedLate }) => isAttachedLate,
    warning:
      'Includes JVMs in which live began late, by an attach or a rule. Older objects are not seen, so totals read low, and a full cache seems to grow as its entries are replaced.',
  },
  {
    types: ['live'],
    appliesTo: ({ mode }) => mode === 'jfr',
    warning: "Includes the JDK's recorder, whose few old objects share the heap equally, so the shares are rough.",
  },
  {
    types: ['live'],
    appliesTo: ({ mode }) => mode === '',
    warning:
      'Includes live objects that the agent did not send. Other profilers may count young garbage, or run out of room.',
  },
  {
    types: ['live_native'],
    appliesTo: ({ mode }) => mode === 'async',
    warning:
      'Memory from before live_native was turned on is not seen. Nor is memory that does not come from malloc, such as mapped files and the stacks of threads.',
  },
  {
    types: ['exceptions'],
    appliesTo: ({ mode }) => mode === 'jfr',
    warning: `Includes the JDK's recorder, which from JDK 25 on keeps only some exceptions of a storm. ${FAST_THROWS}`,
  },
];

function mixWarnings(setups: Setup[]): string[] {
  const warnings: string[] = [];
  const modes = modesOf(setups);
  if (modes.length > 1) {
    warnings.push(
      `Sampling modes are mixed (${modes.join(', ')}), and they blame different code. Select one with ${MODE_LABEL}.`,
    );
  }
  // Across services a mix of JDKs is to be expected.
  const jdks = [...new Set(setups.map(jdkOf))].filter((jdk) => jdk > 0).sort((a, b) => a - b);
  if (jdks.length > 1 && setups.every(({ serviceId }) => serviceId === setups[0].serviceId)) {
    warnings.push(`JDK versions are mixed (${jdks.join(', ')}). Select one with ${JAVA_VERSION_LABEL}.`);
  }
  return warnings;
}

/** The known biases of how these processes were sampled, as far as they bear on the type. */
export function samplingWarnings(type: string, setups: Setup[]): string[] {
  const biases = BIASES.filter(({ types, appliesTo }) => types.includes(type) && setups.some(appliesTo));
  return [...mixWarnings(setups), ...biases.map(({ warning }) => warning)];
}

/** Why the agent cannot record a type in such a JVM, if it cannot. */
function obstacleTo(type: string, setup: Setup): string | undefined {
  if (setup.mode === 'safepoint') return 'in safepoint mode';
  if (!['alloc', 'live'].includes(type) || setup.mode !== 'async') return undefined;
  if (jdkOf(setup) < 11) return 'before JDK 11';
  return /^(?:19|20)\b|^21(?:\.0\.[01])?(?![.\d])/.test(setup.javaVersion) ? 'on JDK 19 to 21.0.1' : undefined;
}

/** What is missing from one of `TYPES_BESIDE_CPU`, given the setups of its own series and those of `cpu`. */
export async function blindSpotWarnings(
  { caches }: Reader,
  type: string,
  own: Setup[],
  ofCpu: Setup[],
  services: SelectedService[],
): Promise<string[]> {
  const warnings: string[] = [];
  const recorded = new Set(own.map((setup) => JSON.stringify(setup)));
  const unable = ofCpu.filter((setup) => obstacleTo(type, setup) && !recorded.has(JSON.stringify(setup)));
  if (unable.length > 0) {
    const obstacles = [...new Set(unable.map((setup) => obstacleTo(type, setup)))].sort();
    const unableIds = new Set(unable.map(({ serviceId }) => serviceId));
    const names = someNames(services.flatMap(({ service }) => (unableIds.has(service.id) ? service : [])));
    warnings.push(`Leaves out JVMs of ${names}: the agent cannot record ${type} ${obstacles.join(' or ')}.`);
  }
  // This holds all the more for JVMs that seem to have none.
  if (type === 'exceptions' && [...own, ...ofCpu].some(({ mode }) => mode === 'async')) {
    warnings.push(`${FAST_THROWS} Nor are exceptions with no stack trace, stack overflows or most OutOfMemoryErrors.`);
  }
  const jdks = [...own, ...ofCpu].flatMap((setup) =>
    setup.mode === 'async' ? { serviceId: setup.serviceId, jdk: jdkOf(setup) } : [],
  );
  warnings.push(...(await unseenWaitWarnings(caches, type, services, jdks)));
  return warnings;
}
