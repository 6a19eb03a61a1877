// Work that waits on no thread that the agent can see, told by the functions that a service has run.
import type { Service } from '../services.ts';
import type { Caches } from './reader.ts';
import { type SelectedService, someNames } from './scope.ts';

const SUSPENDED = 'Work that is suspended waits on no thread, so it is not seen, and totals read low.';

const WAITING_TYPES = ['wall', 'lock', 'lock_holder'];
const VIRTUAL_THREAD_FRAMES = ['[virtual thread]', 'java.lang.VirtualThread.run'];

interface UnseenWait {
  /** Without it, the waits are unseen in all of `WAITING_TYPES`. */
  onlyType?: string;
  /** Any of these shows that a service has such work. */
  frames: string[];
  /** Without it, the waits are unseen on any JDK and by any profiler. */
  isOnJdk?(jdk: number): boolean;
  warning(services: string): string;
}

const UNSEEN_WAITS: UnseenWait[] = [
  {
    frames: VIRTUAL_THREAD_FRAMES,
    isOnJdk: (jdk) => jdk === 19 || jdk === 20,
    warning: (services) =>
      `There are virtual threads in ${services}. Before JDK 21 they count only while they are on a carrier, so most of their waits are missing.`,
  },
  {
    onlyType: 'lock_holder',
    frames: VIRTUAL_THREAD_FRAMES,
    isOnJdk: (jdk) => jdk >= 24,
    warning: (services) =>
      `There are virtual threads in ${services}. From JDK 24 their waits for monitors are not charged to a holder, so totals read low.`,
  },
  {
    frames: ['DispatchedTask.run', 'scheduling.CoroutineScheduler$Worker.run', 'BlockingCoroutine.joinBlocking'].map(
      (name) => `kotlinx.coroutines.${name}`,
    ),
    warning: (services) => `There are Kotlin coroutines in ${services}. ${SUSPENDED}`,
  },
  {
    frames: [
      'core.publisher.Mono.subscribe',
      'core.publisher.Flux.subscribe',
      'core.publisher.InternalMonoOperator.subscribe',
      'core.publisher.InternalFluxOperator.subscribe',
      'core.publisher.BlockingSingleSubscriber.blockingGet',
      'core.scheduler.SchedulerTask.call',
      'core.scheduler.WorkerTask.call',
      'core.scheduler.PeriodicWorkerTask.call',
    ].map((name) => `reactor.${name}`),
    warning: (services) => `Reactor runs in ${services}. ${SUSPENDED}`,
  },
];

/** The answer is kept, since a fleet's list would otherwise read the names of every service each time. */
async function unseenWaitsOf({ samples, unseenWaits }: Caches, { id, functionCount }: Service): Promise<boolean[]> {
  const known = unseenWaits.get(id);
  if (known?.functionCount === functionCount) return known.isSeen;
  const index = await samples.keys(id);
  const isSeen = UNSEEN_WAITS.map(({ frames }) => frames.some((name) => index.numberOf(name) > 0));
  unseenWaits.set(id, { functionCount, isSeen });
  return isSeen;
}

/** `jdks` are those of the selected JVMs that the agent samples. */
export async function unseenWaitWarnings(
  caches: Caches,
  type: string,
  selected: SelectedService[],
  jdks: { serviceId: number; jdk: number }[],
): Promise<string[]> {
  if (!WAITING_TYPES.includes(type)) return [];
  const users = UNSEEN_WAITS.map((): Service[] => []);
  for (const service of new Map(selected.map(({ service }) => [service.id, service])).values()) {
    const isSeen = await unseenWaitsOf(caches, service);
    for (const [place, { isOnJdk, onlyType = type }] of UNSEEN_WAITS.entries()) {
      if (!isSeen[place] || onlyType !== type) continue;
      const isAffected = !isOnJdk || jdks.some(({ serviceId, jdk }) => serviceId === service.id && isOnJdk(jdk));
      if (isAffected) users[place].push(service);
    }
  }
  return UNSEEN_WAITS.flatMap(({ warning }, place) =>
    users[place].length > 0 ? warning(someNames(users[place])) : [],
  );
}
