import { existsSync } from 'node:fs';
import { SECOND_MS, type TimeRange } from '../../../profile/time.ts';
import type { Log } from '../../../runtime/log.ts';
import type { Stoppable } from '../../../runtime/shutdown.ts';
import type { Jvm } from '../discovery/inspect.ts';
import type { ProcessId } from '../discovery/proc.ts';
import { attempt, Folder } from '../folder.ts';
import type { PodIdentity } from '../identity/run-labels.ts';
import { validServiceName } from '../identity/service-name.ts';
import { containerOf } from './container-of.ts';
import { type Container, type Pod, soleWriter } from './pod.ts';
import { type ApiAccess, PodWatch } from './pod-watch.ts';

/** A container's end is stamped in whole seconds, and a moment after its process's. */
const END_SLACK_MS = 2 * SECOND_MS;

export interface KubernetesSettings {
  node: string;
  /** The kubelet's folder of pods, which holds their emptyDirs. */
  podsFolder: string;
  access: ApiAccess;
}

/** Whose JVMs write to a spool. There is no container if several share it. */
export interface SpoolOwner {
  pod: Pod;
  container?: Container;
}

/** A JVM, with what attach rules may ask of its pod. */
export interface PlacedJvm extends Jvm {
  namespace?: string;
  annotated?: boolean;
  /** It is in a pod that the API has not described yet. */
  awaitsPod?: boolean;
}

export function identityOf({ pod, container }: SpoolOwner, jvmStartMs: number): PodIdentity {
  const version = container && jvmStartMs >= container.imageSinceMs ? container.version : '';
  const labels = {
    namespace: pod.namespace,
    workload: pod.workload,
    pod: pod.name,
    container: container?.name,
    version,
  };
  const known = Object.entries(labels).filter((label): label is [string, string] => Boolean(label[1]));
  return { service: pod.service, labels: Object.fromEntries(known) };
}

/** Says which of a node's pods a JVM or a run belongs to. */
export class NodePods implements Stoppable {
  private readonly watch: PodWatch;

  constructor(
    private readonly settings: KubernetesSettings,
    log: Log,
  ) {
    this.watch = new PodWatch(settings.access, settings.node, log);
    if (!existsSync(settings.podsFolder)) {
      log.warn(`${settings.podsFolder} is missing, so spools are found only through running JVMs. See --kubelet-pods.`);
    }
  }

  /** Why a JVM whose pod is not known is left alone. */
  get waitReason(): string {
    return `Waiting for Kubernetes to describe its pod. ${this.watch.trouble}`.trim();
  }

  place(jvm: Jvm): PlacedJvm {
    const place = containerOf(jvm);
    if (!place) return jvm;
    const pod = this.watch.pods.get(place.podUid);
    if (!pod) return { ...jvm, awaitsPod: true };
    const service = pod.service ? validServiceName(pod.service) : jvm.service;
    return { ...jvm, service, namespace: pod.namespace, annotated: pod.isAnnotated };
  }

  /** A live process speaks for itself. One that has ended is known only by the `owner` of its spool. */
  identify(process: ProcessId, jvmStartMs: number, owner?: SpoolOwner): PodIdentity | 'unknown' | undefined {
    const place = containerOf(process);
    if (!place) return owner && identityOf(owner, jvmStartMs);
    const pod = this.watch.pods.get(place.podUid);
    const container = pod?.containers.find(({ name }) => name === place.container);
    return pod ? identityOf({ pod, container }, jvmStartMs) : 'unknown';
  }

  /** Opens the spools in emptyDirs, which outlive their containers. */
  *openSpools(): Generator<{ spool: Folder; owner: SpoolOwner }> {
    for (const pod of this.watch.pods.values()) {
      for (const path of new Set(pod.containers.flatMap(({ spool }) => spool ?? []))) {
        const spool = this.openSpool(pod, path);
        if (spool) yield { spool, owner: { pod, container: soleWriter(pod, path) } };
      }
    }
  }

  /** Whether the volume of a spool is still there. */
  hasVolume(pod: Pod, spool: string): boolean {
    return this.openSpool(pod, spool.split('/')[0])?.use(() => true) ?? false;
  }

  /** Whether a container with a spool in an emptyDir has started since then. */
  hasStartedSince(timeMs: number): boolean {
    return [...this.watch.pods.values()].some(({ containers }) =>
      containers.some(({ spool, startedMs = 0 }) => spool && startedMs >= timeMs),
    );
  }

  /** Whether Kubernetes says that the kernel's OOM killer ended this container at about that time. */
  wasOomKilled({ labels }: PodIdentity, { fromMs, toMs }: TimeRange): boolean {
    const pods = [...this.watch.pods.values()];
    const pod = pods.find(({ namespace, name }) => namespace === labels.namespace && name === labels.pod);
    const atMs = pod?.containers.find(({ name }) => name === labels.container)?.oomKilledMs;
    return atMs !== undefined && atMs >= fromMs - END_SLACK_MS && atMs <= toMs + END_SLACK_MS;
  }

  /** Those that had a spool in an emptyDir, and no daemon beside them. */
  *endedContainers(): Generator<Required<SpoolOwner> & { spool: string; life: TimeRange }> {
    for (const pod of this.watch.pods.values()) {
      for (const container of pod.hasSidecar ? [] : pod.containers) {
        const { spool, life } = container;
        if (spool && life) yield { pod, container, spool, life };
      }
    }
  }

  stop(): Promise<void> {
    return this.watch.stop();
  }

  private openSpool({ uid }: Pod, path: string): Folder | undefined {
    return attempt(() =>
      Folder.open(this.settings.podsFolder).use((pods) =>
        pods.folder(`${uid}/volumes/kubernetes.io~empty-dir/${path}`),
      ),
    );
  }
}
