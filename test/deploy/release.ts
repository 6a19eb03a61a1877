import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { packagePath } from '../../runtime/package.ts';
import { certificate } from '../access/certificates.ts';
import { compileWorkloads } from '../support/jvm.ts';
import { Postgres } from '../support/postgres.ts';
import { temporaryFolder } from '../support/process.ts';
import { TcpProxy } from '../support/tcp-proxy.ts';
import { Cluster, callHttps } from './cluster.ts';
import { Kubelet, NODE } from './kubelet.ts';
import { type Container, Machine } from './machine.ts';
import { AS_READER, TOKENS } from './tokens.ts';

export const CHART = packagePath('deploy/helm');
export const IMAGE = ['--set', 'image.repository=images.test/fleetflame'];
const NAMESPACE = 'fleetflame';
const PODS = `/api/v1/namespaces/${NAMESPACE}/pods`;
const QUERY_HOST = `fleetflame-query.${NAMESPACE}.svc`;

/** The chart in a cluster of one node, with one pod of each kind running. */
export class Release {
  readonly running: Record<string, { pod; container: Container }> = {};
  /** Set once the services have TLS. */
  ca?: string;

  private constructor(
    readonly cluster: Cluster,
    readonly machine: Machine,
    readonly kubelet: Kubelet,
    /** Between pods and the API. */
    readonly apiProxy: TcpProxy,
  ) {}

  /** Makes what must be there before the chart is installed. */
  static async prepare(): Promise<Release> {
    const [machine, cluster] = [await Machine.start(), await Cluster.start()];
    const proxy = await TcpProxy.start(cluster.port);
    const kubelet = new Kubelet(cluster, machine, await compileWorkloads(), proxy.address.split(':')[1]);
    const release = new Release(cluster, machine, kubelet, proxy);
    await cluster.call('POST', '/api/v1/nodes', { metadata: { name: NODE, labels: { 'kubernetes.io/os': 'linux' } } });
    await cluster.call('POST', '/api/v1/namespaces', { metadata: { name: NAMESPACE } });
    await release.addSecret(NAMESPACE, 'fleetflame', {
      'database-url': await (await Postgres.start()).createDatabase(),
      ...Object.fromEntries(Object.entries(TOKENS).map(([scope, token]) => [`${scope}-token`, token])),
    });
    return release;
  }

  async addSecret(namespace: string, name: string, stringData: object): Promise<void> {
    await this.cluster.call('POST', `/api/v1/namespaces/${namespace}/secrets`, { metadata: { name }, stringData });
  }

  /** Runs `helm upgrade --install`, and the hook that it waits for. Returns what the hook printed. */
  async install(values: object = {}): Promise<string> {
    const file = join(temporaryFolder(), 'values.json');
    writeFileSync(file, JSON.stringify(values));
    const hook = async () => {
      const pod = await this.kubelet.schedule(NAMESPACE, 'app.kubernetes.io/component=migrate');
      const [job] = await this.kubelet.start(pod);
      const phase = (await job.exited) === 0 ? 'Succeeded' : expect.unreachable(job.stderr);
      await this.cluster.call('PATCH', `${PODS}/${pod.metadata.name}/status`, { status: { phase } });
      return job.stdout;
    };
    const args = ['upgrade', '--install', 'fleetflame', CHART, '--namespace', NAMESPACE, '--values', file, ...IMAGE];
    return (await Promise.all([hook(), this.cluster.helm(...args)]))[0];
  }

  async upgradeToTls(values: object): Promise<string> {
    const authority = certificate();
    const { tlsCert, tlsKey } = certificate(authority, `DNS:fleetflame-ingest.${NAMESPACE}.svc,DNS:${QUERY_HOST}`);
    this.ca = readFileSync(authority.tlsCert, 'utf8');
    await this.addSecret(NAMESPACE, 'tls', {
      'tls.crt': readFileSync(tlsCert, 'utf8'),
      'ca.crt': this.ca,
      'tls.key': readFileSync(tlsKey, 'utf8'),
    });
    return this.install({ tls: { secretName: 'tls' }, ...values });
  }

  /** Starts the newest pod of each component, in place of any that runs. */
  async roll(...components: string[]): Promise<void> {
    const isCurrent = ({ spec }) => !this.ca || spec.volumes?.some(({ name }) => name === 'tls');
    for (const component of components) {
      const old = this.running[component];
      await old?.container.stop();
      if (old) await this.cluster.call('DELETE', `${PODS}/${old.pod.metadata.name}?gracePeriodSeconds=0`);
      const pod = await this.kubelet.schedule(NAMESPACE, `app.kubernetes.io/component=${component}`, isCurrent);
      this.running[component] = { pod, container: (await this.kubelet.start(pod))[0] };
    }
    for (const component of components) await this.running[component].container.waitForOutput(/ is (ready|collecting)/);
  }

  /** Calls a service's probes as its pod declares them. */
  async probe(component: string): Promise<void> {
    const { pod } = this.running[component];
    const [{ ports, startupProbe, livenessProbe, readinessProbe }] = pod.spec.containers;
    for (const { scheme, port, path } of [startupProbe, livenessProbe, readinessProbe].map(({ httpGet }) => httpGet)) {
      const { containerPort } = ports.find(({ name }) => name === port);
      const url = `${scheme}://${await this.kubelet.serviceAddress(pod)}:${containerPort}${path}`;
      if (scheme === 'HTTP') expect((await fetch(url)).status).toBe(200);
      else await callHttps(url, { ca: this.ca, servername: QUERY_HOST });
    }
  }

  async get(route: string) {
    const url = `${this.machine.addressOf(QUERY_HOST)}:4040/api/v1/${route}`;
    if (!this.ca) return (await fetch(`http://${url}`, { headers: AS_READER })).json();
    return JSON.parse(await callHttps(`https://${url}`, { headers: AS_READER, ca: this.ca, servername: QUERY_HOST }));
  }
}
