import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type RequestOptions, request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { certificate } from '../access/certificates.ts';
import { condaPackage } from '../support/conda.ts';
import { execute } from '../support/jvm.ts';
import { freePort, Process, temporaryFolder, waitUntil } from '../support/process.ts';

const CONTROLLERS = 'deployment,replicaset,daemonset,job,serviceaccount';

/** The body of a reply over HTTPS. Throws if it is a refusal. */
export async function callHttps(url: string, options: RequestOptions, body?: string): Promise<string> {
  const [response] = await once(request(url, options).end(body), 'response');
  const answer = await text(response);
  if (response.statusCode >= 300) throw new Error(`${response.statusCode} from ${url}: ${answer}`);
  return answer;
}

/** Kubernetes's real control plane on loopback, with RBAC: etcd, the API server, and the controllers that make pods. */
export class Cluster {
  private readonly token = randomUUID();
  private readonly folder = temporaryFolder();
  private readonly kubeconfig = join(this.folder, 'kubeconfig');

  private constructor(
    readonly port: number,
    readonly ca: string,
    private readonly helmProgram: string,
  ) {}

  static async start(): Promise<Cluster> {
    // All are fetched first, so that no wait for a pod includes a download.
    const etcd = join(await condaPackage('etcd', 'etcd=3.4'), 'bin/etcd');
    const programs = join(await condaPackage('kubernetes-server', 'kubernetes-server=1.34'), 'bin');
    const helm = join(await condaPackage('helm', 'kubernetes-helm=4.2'), 'bin/helm');
    const authority = certificate();
    const { tlsCert: cert, tlsKey: key } = certificate(authority);
    const cluster = new Cluster(await freePort(), readFileSync(authority.tlsCert, 'utf8'), helm);
    const { folder, token, kubeconfig, port } = cluster;
    const [clients, peers] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
    new Process(etcd, [
      ...[`--data-dir=${folder}/etcd`, `--listen-client-urls=${clients}`, `--advertise-client-urls=${clients}`],
      ...[
        `--listen-peer-urls=${peers}`,
        `--initial-advertise-peer-urls=${peers}`,
        `--initial-cluster=default=${peers}`,
      ],
      '--unsafe-no-fsync',
    ]);
    writeFileSync(join(folder, 'tokens'), `${token},admin,admin,system:masters\n`);
    const server = new Process(join(programs, 'kube-apiserver'), [
      ...[`--etcd-servers=${clients}`, '--bind-address=127.0.0.1', `--secure-port=${port}`],
      ...['--advertise-address=127.0.0.1', '--endpoint-reconciler-type=none', '--service-cluster-ip-range=10.0.0.0/24'],
      ...[`--tls-cert-file=${cert}`, `--tls-private-key-file=${key}`, `--token-auth-file=${folder}/tokens`],
      ...[`--service-account-key-file=${cert}`, `--service-account-signing-key-file=${key}`],
      ...['--service-account-issuer=test', '--authorization-mode=RBAC'],
    ]);
    await waitUntil('the API server', () => {
      if (!server.isRunning) throw new Error(server.stderr);
      return cluster.call('GET', '/readyz').catch(() => false);
    });
    const config = {
      clusters: [
        { name: 'test', cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority': authority.tlsCert } },
      ],
      users: [{ name: 'test', user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    };
    writeFileSync(kubeconfig, JSON.stringify({ apiVersion: 'v1', kind: 'Config', ...config }), { mode: 0o600 });
    new Process(join(programs, 'kube-controller-manager'), [
      ...[`--kubeconfig=${kubeconfig}`, `--controllers=${CONTROLLERS}`],
      ...['--secure-port=0', '--leader-elect=false'],
    ]);
    return cluster;
  }

  /** An unknown field in what is sent is an error. */
  async call(method: string, path: string, body?: object, token: string = this.token) {
    const type = method === 'PATCH' ? 'application/strategic-merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${token}`, 'content-type': type };
    const url = `https://127.0.0.1:${this.port}${path}${body ? '?fieldValidation=Strict&fieldManager=test' : ''}`;
    const answer = await callHttps(url, { method, headers, ca: this.ca }, JSON.stringify(body));
    return answer.startsWith('{') ? JSON.parse(answer) : answer;
  }

  helm(...args: string[]): Promise<{ stdout: string; stderr: string }> {
    return execute(this.helmProgram, args, { env: { HOME: this.folder, KUBECONFIG: this.kubeconfig } });
  }
}
