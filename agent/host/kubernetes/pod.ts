import { posix } from 'node:path';
import { parseSwitch, unwrapped } from '../../../profile/control/settings.ts';
import { DAY_MS, MINUTE_MS, SECOND_MS, type TimeRange } from '../../../profile/time.ts';
import { findAgentOptions } from '../agent-options.ts';
import { attempt } from '../folder.ts';

interface ContainerObject {
  name: string;
  image?: string;
  command?: string[];
  args?: string[];
  restartPolicy?: string;
  env?: { value?: string }[];
  volumeMounts?: { name: string; mountPath: string; subPath?: string; subPathExpr?: string }[];
}

interface ContainerState {
  running?: { startedAt?: string };
  terminated?: { startedAt?: string; finishedAt?: string; reason?: string };
}

interface ContainerStatus {
  name: string;
  state?: ContainerState;
  lastState?: ContainerState;
}

type FieldSet = { [field: string]: FieldSet | undefined };

/** The parts of the API's Pod that are read. */
export interface PodObject {
  metadata: {
    uid: string;
    name: string;
    namespace: string;
    creationTimestamp: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    ownerReferences?: { kind: string; name: string; controller?: boolean }[];
    managedFields?: { time?: string; fieldsV1?: FieldSet }[];
  };
  spec: {
    containers: ContainerObject[];
    initContainers?: ContainerObject[];
    volumes?: { name: string; emptyDir?: object }[];
  };
  status?: { containerStatuses?: ContainerStatus[]; initContainerStatuses?: ContainerStatus[] };
}

export interface Container {
  name: string;
  /** Empty if the image has no tag that names a release. */
  version: string;
  /** A JVM that started before this ran another image. */
  imageSinceMs: number;
  /** Where its `-agentpath` writes, as VOLUME/PATH, if that is in an emptyDir. */
  spool?: string;
  /** The volumes that it may write a spool to, by an `-agentpath` in a ConfigMap or its image. */
  possibleSpools: string[];
  /** The `service=` of its `-agentpath`, or empty. */
  service: string;
  /** While it runs, when it started. */
  startedMs?: number;
  /** Once it has ended, when it ran. */
  life?: TimeRange;
  /** When the kernel's OOM killer last ended it, rounded down to the second. */
  oomKilledMs?: number;
}

/** What the daemon keeps of a pod. Its environment and arguments may hold secrets, and are not kept. */
export interface Pod {
  /** As the kubelet knows it. */
  uid: string;
  name: string;
  namespace: string;
  workload: string;
  isAnnotated: boolean;
  service: string;
  containers: Container[];
  /** One of its containers is a daemon, which collects the others. */
  hasSidecar: boolean;
}

export const PROFILE_ANNOTATION = 'fleetflame/profile';
const SERVICE_ANNOTATION = 'fleetflame/service';

/** Told from names, so that the daemon needs no right to read anything but pods. */
function workloadOf({ ownerReferences, labels = {}, creationTimestamp }: PodObject['metadata']): string {
  const owner = ownerReferences?.find(({ controller }) => controller);
  if (!owner || owner.kind === 'Node' || owner.kind === 'Pod') return '';
  const [, stem, suffix] = /^(.+)-([^-]+)$/.exec(owner.name) ?? [];
  const hashes = [labels['pod-template-hash'], labels['rollouts-pod-template-hash']];
  const isOfDeployment = owner.kind === 'ReplicaSet' && suffix !== undefined && hashes.includes(suffix);
  // A CronJob ends its jobs' names with the minute that they were due.
  const delayMs = Date.parse(creationTimestamp) - Number(suffix) * MINUTE_MS;
  const isOfCronJob = owner.kind === 'Job' && Math.abs(delayMs) < 30 * DAY_MS;
  return isOfDeployment || isOfCronJob ? stem : owner.name;
}

function versionOf(image: string): string {
  const tag = /:([^:/]+)$/.exec(image.split('@')[0])?.[1] ?? '';
  return tag === 'latest' ? '' : tag;
}

/** Whoever made the pod owns a container's name too. One who owns just the image has changed it in place. */
function imageSinceMs({ managedFields = [] }: PodObject['metadata'], name: string): number {
  const changes = managedFields.filter(({ fieldsV1 }) =>
    ['f:containers', 'f:initContainers'].some((list) => {
      const owned = fieldsV1?.['f:spec']?.[list]?.[`k:${JSON.stringify({ name })}`];
      return owned?.['f:image'] && !owned['f:name'];
    }),
  );
  // The API rounds times down to the second.
  return Math.max(0, ...changes.map(({ time = '' }) => Date.parse(time) + SECOND_MS || 0));
}

function wordsOf({ env = [], command = [], args = [] }: ContainerObject): string[] {
  return [...env.map(({ value }) => value), ...command, ...args].join(' ').split(/[\s"']+/);
}

function isDaemon(container: ContainerObject): boolean {
  const words = wordsOf(container);
  return words.includes('agent') && words.some((word) => /^--spool(=|$)/.test(word));
}

function timesOf({ status = {} }: PodObject, name: string): Pick<Container, 'startedMs' | 'life' | 'oomKilledMs'> {
  const statuses = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const { state, lastState } = statuses.find((other) => other.name === name) ?? {};
  const { running, terminated } = state ?? {};
  const oomKill = [terminated, lastState?.terminated].find((end) => end?.reason === 'OOMKilled');
  // A container that could not start has no time, or that of 1970.
  const fromMs = Date.parse(terminated?.startedAt ?? '');
  const toMs = Date.parse(terminated?.finishedAt ?? '') + SECOND_MS;
  return {
    startedMs: Date.parse(running?.startedAt ?? '') || undefined,
    life: fromMs > 0 && toMs > fromMs ? { fromMs, toMs } : undefined,
    oomKilledMs: Date.parse(oomKill?.finishedAt ?? '') || undefined,
  };
}

function spoolOf(container: ContainerObject, { volumes = [] }: PodObject['spec']): string | undefined {
  const spool = posix.normalize(`${findAgentOptions(wordsOf(container))?.get('spool') ?? '.'}/`);
  const [mount] = (container.volumeMounts ?? [])
    .map((mount) => ({ ...mount, mountPath: posix.join('/', mount.mountPath, '/') }))
    .filter(({ mountPath }) => spool.startsWith(mountPath))
    .sort((a, b) => b.mountPath.length - a.mountPath.length);
  if (!mount || mount.subPathExpr) return undefined;
  if (!volumes.some(({ name, emptyDir }) => name === mount.name && emptyDir)) return undefined;
  return posix.join(mount.name, mount.subPath ?? '', spool.slice(mount.mountPath.length), '.');
}

function readContainer(container: ContainerObject, pod: PodObject): Container {
  const { metadata, spec } = pod;
  const { name, image = '', restartPolicy, volumeMounts = [] } = container;
  const spool = spoolOf(container, spec);
  // The init container that copies the library mounts the volume too.
  const runsOn = spec.containers.includes(container) || restartPolicy === 'Always';
  const possibleSpools = runsOn && !spool ? volumeMounts.map((mount) => mount.name) : [];
  return {
    name,
    version: versionOf(image),
    imageSinceMs: imageSinceMs(metadata, name),
    spool,
    possibleSpools,
    service: findAgentOptions(wordsOf(container))?.get('service') ?? '',
    ...timesOf(pod, name),
  };
}

/** Nothing if more than one container may write to that spool. */
export function soleWriter({ containers }: Pod, path: string): Container | undefined {
  const [volume] = path.split('/');
  const writers = containers.filter(({ spool, possibleSpools }) => spool === path || possibleSpools.includes(volume));
  return writers.length === 1 ? writers[0] : undefined;
}

export function readPod(pod: PodObject): Pod {
  const { metadata, spec } = pod;
  const containers = [...(spec.initContainers ?? []), ...spec.containers];
  const { name, namespace, annotations = {} } = metadata;
  return {
    // The API holds only a mirror of a static pod, under another id.
    uid: /^[\da-f]{32}$/.exec(annotations['kubernetes.io/config.mirror'])?.[0] ?? metadata.uid,
    name,
    namespace,
    workload: workloadOf(metadata),
    isAnnotated: attempt(() => parseSwitch(annotations[PROFILE_ANNOTATION] ?? 'false')) ?? false,
    service: unwrapped(annotations[SERVICE_ANNOTATION] ?? ''),
    containers: containers.map((container) => readContainer(container, pod)),
    hasSidecar: containers.some(isDaemon),
  };
}
