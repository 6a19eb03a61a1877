import { isRunning, type ProcessId, readProcFile } from '../discovery/proc.ts';

export interface ContainerPlace {
  podUid: string;
  container: string;
}

/** The source of the mount, which is the fourth field: `…/POD UID/containers/NAME/RANDOM`. */
const TERMINATION_LOG = /^(?:\S+ ){3}\S*?\/([\da-f-]{32,36})\/containers\/([a-z\d-]+)\/[\da-f]+(?:\/\/deleted)? /m;

/**
 * The kubelet mounts a termination log into every container, from a path that names the pod and the container. Unlike
 * the cgroup's name, it is the same with every runtime, and needs no status from the API, which lags behind a restart.
 */
export function parseContainerPlace(mountInfo: string): ContainerPlace | undefined {
  const match = TERMINATION_LOG.exec(mountInfo);
  return match ? { podUid: match[1], container: match[2] } : undefined;
}

/** Nothing if the process is in no pod, or has ended. */
export function containerOf(process: ProcessId): ContainerPlace | undefined {
  const place = parseContainerPlace(readProcFile(process.pid, 'mountinfo') ?? '');
  return place && isRunning(process) ? place : undefined;
}
