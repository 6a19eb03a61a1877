import { chmodSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { temporaryFolder, waitUntil } from '../support/process.ts';
import type { Cluster } from './cluster.ts';
import { type Container, fleetflameImage, type Image, jvmMounts, type Machine, type Mount } from './machine.ts';

export const NODE = 'node-1';

function writeFile(path: string, content: string | Buffer): string {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

/** Plays the scheduler and the kubelet: it runs pods as the API describes them, and lays their folders out as a node does. */
export class Kubelet {
  /** The node's file system. */
  private readonly root = temporaryFolder();
  private starts = 0;

  constructor(
    private readonly cluster: Cluster,
    private readonly machine: Machine,
    /** For every image but Fleetflame's. */
    private readonly classes: string,
    /** Where pods find the API. */
    private readonly apiPort: string,
  ) {}

  /** Waits for a pod with this label that has no node, and gives it this one. */
  async schedule(namespace: string, label: string, accepts = (_pod) => true) {
    const pods = `/api/v1/namespaces/${namespace}/pods`;
    let name = '';
    await waitUntil(`a pod with ${label}`, async () => {
      const { items } = await this.cluster.call('GET', `${pods}?labelSelector=${label}&fieldSelector=spec.nodeName=`);
      name = items.find((pod) => !pod.metadata.deletionTimestamp && accepts(pod))?.metadata.name;
      return name;
    });
    const binding = { apiVersion: 'v1', kind: 'Binding', metadata: { name }, target: { name: NODE } };
    await this.cluster.call('POST', `${pods}/${name}/binding`, binding);
    return this.cluster.call('GET', `${pods}/${name}`);
  }

  /** Runs its init containers, and returns those that run on: sidecars first. `args` go to a JVM that has none. */
  async start(pod, args: string[] = []): Promise<Container[]> {
    const running: Container[] = [];
    for (const spec of pod.spec.initContainers ?? []) {
      const container = await this.startContainer(pod, spec);
      if (spec.startupProbe) await waitUntil(spec.name, () => container.passes(spec.startupProbe.exec.command));
      if (spec.restartPolicy === 'Always') running.push(container);
      else if ((await container.exited) !== 0) throw new Error(`${spec.name} failed: ${container.stderr}`);
    }
    for (const spec of pod.spec.containers) running.push(await this.startContainer(pod, { args, ...spec }));
    return running;
  }

  async startContainer(pod, spec): Promise<Container> {
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: this.apiPort };
    for (const variable of spec.env ?? []) {
      const value = await this.valueOf(pod, variable);
      if (value !== undefined) env[variable.name] = value;
    }
    const address = await this.serviceAddress(pod);
    if (address && env.FLEETFLAME_HOST === '0.0.0.0') env.FLEETFLAME_HOST = address;
    const log = writeFile(join(this.folderOf(pod), 'containers', spec.name, (++this.starts).toString(16)), '');
    const mounts: Mount[] = [{ from: log, to: spec.terminationMessagePath }];
    for (const { name, mountPath, readOnly } of spec.volumeMounts ?? []) {
      const volume = pod.spec.volumes.find((other) => other.name === name);
      mounts.push({ from: await this.prepare(pod, volume), to: mountPath, readOnly });
    }
    const security = { ...pod.spec.securityContext, ...spec.securityContext };
    const jvmImage: Image = {
      entrypoint: ['java', '-cp', '/app', 'Scenes'],
      user: '0:0',
      mounts: jvmMounts(this.classes),
    };
    return this.machine.run({
      image: spec.image.includes('/fleetflame:') ? fleetflameImage() : jvmImage,
      args: spec.args.map((arg) => arg.replace(/\$\((\w+)\)/g, (whole, name) => env[name] ?? whole)),
      env,
      mounts,
      user: security.runAsUser === undefined ? undefined : `${security.runAsUser}:${security.runAsGroup ?? 0}`,
      readOnlyRoot: security.readOnlyRootFilesystem,
      capabilities: security.capabilities?.add,
      hostPids: pod.spec.hostPID,
    });
  }

  /** What follows soon after a pod's containers have ended. */
  removeVolumes(pod): void {
    rmSync(join(this.folderOf(pod), 'volumes'), { recursive: true });
  }

  /** The address of the Service that selects a pod, which stands in for the pod's own. */
  async serviceAddress({ metadata }): Promise<string | undefined> {
    const { items } = await this.cluster.call('GET', `/api/v1/namespaces/${metadata.namespace}/services`);
    const service = items.find(({ spec }) =>
      Object.entries(spec.selector).every(([name, value]) => metadata.labels[name] === value),
    );
    return service && this.machine.addressOf(`${service.metadata.name}.${metadata.namespace}.svc`);
  }

  private folderOf(pod): string {
    return join(this.root, 'var/lib/kubelet/pods', pod.metadata.uid);
  }

  private async secret(pod, name: string): Promise<Record<string, string>> {
    const { data } = await this.cluster.call('GET', `/api/v1/namespaces/${pod.metadata.namespace}/secrets/${name}`);
    return Object.fromEntries(Object.entries<string>(data).map(([key, value]) => [key, atob(value)]));
  }

  private async valueOf(pod, { name, value, valueFrom }): Promise<string | undefined> {
    if (!valueFrom) return value ?? '';
    const { fieldRef, secretKeyRef } = valueFrom;
    const found = fieldRef
      ? /^(\w+)\.(\w+)(?:\['(.*)'\])?$/
          .exec(fieldRef.fieldPath)
          ?.slice(1)
          .filter(Boolean)
          .reduce((part, key) => part[key], pod)
      : (await this.secret(pod, secretKeyRef.name))[secretKeyRef.key];
    if (found === undefined && !secretKeyRef?.optional) throw new Error(`${name} has no value.`);
    return found;
  }

  private async prepare(pod, { name, emptyDir, hostPath, secret, projected }): Promise<string> {
    const { namespace } = pod.metadata;
    const kind = emptyDir ? 'empty-dir' : 'projected';
    const folder = hostPath
      ? join(this.root, hostPath.path)
      : join(this.folderOf(pod), `volumes/kubernetes.io~${kind}`, name);
    if (hostPath?.type !== 'Directory') mkdirSync(folder, { recursive: true });
    if (emptyDir) chmodSync(folder, 0o777);
    if (secret) {
      const data = await this.secret(pod, secret.secretName);
      const items = secret.items ?? Object.keys(data).map((key) => ({ key, path: key }));
      for (const { key, path } of items) writeFile(join(folder, path), data[key]);
    }
    if (projected) {
      const account = `/api/v1/namespaces/${namespace}/serviceaccounts/${pod.spec.serviceAccountName}`;
      writeFile(
        join(folder, 'token'),
        (await this.cluster.call('POST', `${account}/token`, { spec: {} })).status.token,
      );
      writeFile(join(folder, 'ca.crt'), this.cluster.ca);
    }
    return folder;
  }
}
