import { chmodSync, chownSync, readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { packagePath, VERSION } from '../../runtime/package.ts';
import { NODE } from '../deploy/kubelet.ts';
import { CHART, IMAGE, Release } from '../deploy/release.ts';
import { AS_READER, TOKENS } from '../deploy/tokens.ts';
import { brokenServer } from '../host/support.ts';

const VALUES = { daemon: { labels: { env: 'prod' }, agentOptions: 'window=500ms' } };
const TLS = 'tls.secretName=t';
const SERVICES = ['ingest', 'query', 'worker'];
const OPT_IN = { 'fleetflame/profile': 'true' };

let release: Release;

beforeAll(async () => {
  release = await Release.prepare();
  expect(await release.install({ ...VALUES, tls: { plainText: true } })).toMatch(/^Applied /);
  await release.roll(...SERVICES, 'daemon');
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await release.cluster.call('POST', '/api/v1/namespaces', { metadata: { name: 'strict', labels } });
  await release.cluster.call('POST', '/api/v1/namespaces', { metadata: { name: 'shop' } });
});
afterAll(() => release?.machine.stop());

async function render(...values: string[]) {
  const args = ['template', 'all', CHART, '--namespace', 'all', ...IMAGE, '--set', [TLS, ...values].join()];
  return parseAllDocuments((await release.cluster.helm(...args)).stdout).map((document) => document.toJS());
}

/** An example of deploy/pods, under another name. */
function example(file: string, name: string) {
  const text = readFileSync(packagePath('deploy/pods', file), 'utf8');
  return parse(text.replaceAll('YOUR_REGISTRY', 'images.test').replaceAll('checkout', name));
}

function plainDeployment(name: string, annotations: object) {
  const containers = [{ name: 'app', image: 'images.test:5000/app:1.4.2', securityContext: { runAsUser: 2000 } }];
  const template = { metadata: { labels: { app: name }, annotations }, spec: { containers } };
  return { metadata: { name }, spec: { selector: { matchLabels: { app: name } }, template } };
}

async function deploy(namespace: string, deployment) {
  await release.cluster.call('POST', `/apis/apps/v1/namespaces/${namespace}/deployments`, deployment);
  return release.kubelet.schedule(namespace, `app=${deployment.metadata.name}`);
}

const jvmsOf = async (service: string) => (await release.get(`agents?service=${service}`)).jvms;
const statesOf = async (service: string) => (await jvmsOf(service)).map(({ state }) => state);
const labelsOf = async (service: string) => {
  const { labels } = await release.get(`labels?query=cpu{service_name=~"${service}"}`);
  return Object.fromEntries(labels.map(({ name, values }) => [name, values.join()]));
};
async function burntMs(service: string) {
  const { functions } = await release.get(`functions?query=cpu{service_name=~"${service}"}&limit=1000`);
  return (functions.find(({ name }) => name === 'Scenes.burn')?.total ?? 0) / 1e6;
}

test('the chart passes lint, and refuses values that are missing or misspelt', async () => {
  const { cluster } = release;
  await cluster.helm('lint', '--strict', CHART, ...IMAGE, '--set', TLS);
  expect(parse(readFileSync(`${CHART}/Chart.yaml`, 'utf8')).appVersion).toBe(VERSION);
  await expect(cluster.helm('template', CHART, '--set', TLS)).rejects.toThrow('Set image.repository');
  await expect(render('query.replica=3')).rejects.toThrow('replica');
  await expect(render('servers.enabled=false')).rejects.toThrow('Set daemon.server');
  await expect(render('query.disruptionBudget.maxUnavailable=0')).rejects.toThrow('maxUnavailable');
});

test('tokens travel in plain text only by choice, and a mesh is told which ports have TLS', async () => {
  const NO_TLS = 'tls.secretName=';
  const elsewhere = `${NO_TLS},servers.enabled=false,daemon.server=a.test:4041,daemon.env[0].name=FLEETFLAME_TLS`;
  const ingress = 'ingress.enabled=true,ingress.host=a.test';
  await expect(render(NO_TLS)).rejects.toThrow('Set tls.secretName');
  await expect(render(`${elsewhere},daemon.env[0].value=off`)).rejects.toThrow('Set tls.secretName');
  await expect(render(ingress, 'tls.plainText=true')).rejects.toThrow('Set ingress.tlsSecretName');
  expect(await render(`${elsewhere},daemon.env[0].value=on`)).toContainEqual(
    expect.objectContaining({ kind: 'DaemonSet' }),
  );

  const protocols = async (...values: string[]) =>
    (await render(...values))
      .filter(({ kind }) => kind === 'Service')
      .flatMap(({ spec }) => spec.ports.map((port) => port.appProtocol));
  expect(await protocols()).toEqual(['https', 'https', 'https', 'https']);
  expect(await protocols(NO_TLS, 'tls.plainText=true', ingress, 'ingress.plainText=true')).toEqual([
    'http',
    'grpc',
    'http',
    'http',
  ]);
});

test('the job of migrations has a deadline and a switch, and Argo CD runs it beside the other objects', async () => {
  const jobs = async (...values: string[]) => (await render(...values)).filter(({ kind }) => kind === 'Job');
  expect(await jobs()).toMatchObject([
    { metadata: { annotations: { 'argocd.argoproj.io/hook': 'Sync' } }, spec: { activeDeadlineSeconds: 900 } },
  ]);
  expect(await jobs('migrations.enabled=false')).toEqual([]);
  const [{ spec }] = await jobs('migrations.citusShards=8');
  expect(spec.template.spec.containers[0].args).toEqual(['migrate', '--distribute', '--shards=8']);
});

test("the Ingress leads each of ingest's routes for pushes to it", async () => {
  const objects = await render('ingress.enabled=true,ingress.host=a.test,ingress.tlsSecretName=t');
  const { paths } = objects.find(({ kind }) => kind === 'Ingress').spec.rules[0].http;
  const ingest = `http://${release.machine.addressOf('fleetflame-ingest.fleetflame.svc')}:4040`;
  const routes = (await (await fetch(`${ingest}/openapi.json`, { headers: AS_READER })).json()).paths;
  const pushes = Object.keys(routes).filter((path) => routes[path].post && !path.startsWith('/api/'));
  const published = paths.filter(({ backend }) => backend.service.name.endsWith('-ingest')).map(({ path }) => path);
  expect(published.sort()).toEqual([...pushes, '/push.v1.PusherService/Push'].sort());
  for (const path of published) expect((await fetch(ingest + path, { method: 'POST' })).status, path).toBe(401);
});

test("the operator's settings reach the pods, and stand in place of the chart's own", async () => {
  const objects = await render(
    'tls.secretName=,tls.plainText=true',
    'ingress.enabled=true,ingress.host=a.test,ingress.tlsSecretName=t,servers.env[0].name=FLEETFLAME_HOST,servers.env[0].value=::',
    'servers.volumes[0].name=ca,servers.volumeMounts[0].name=ca,servers.podAnnotations.mesh=on,migrations.podAnnotations.mesh=off',
  );
  const find = (kind: string) => objects.find((object) => object.kind === kind).spec;
  const [service, job] = [find('Deployment').template, find('Job').template];
  expect(service.spec.containers[0].env.filter(({ value }) => value)).toEqual([
    { name: 'FLEETFLAME_PUBLIC_URL', value: 'https://a.test' },
    { name: 'FLEETFLAME_HOST', value: '::' },
  ]);
  const spec = { volumes: [{ name: 'ca' }], containers: [{ volumeMounts: [{ name: 'ca' }] }] };
  expect([service, job]).toMatchObject(['on', 'off'].map((mesh) => ({ metadata: { annotations: { mesh } }, spec })));
  expect(find('PodDisruptionBudget').unhealthyPodEvictionPolicy).toBe('AlwaysAllow');
});

test('the API takes every optional part, with no unknown field', async () => {
  const options =
    'ingress.enabled=true,ingress.host=a.test,ingress.className=c,ingress.tlsSecretName=t,tls.secretName=t,worker.autoscaling.enabled=true,serviceMonitor.enabled=true,serviceMonitor.labels.team=a,daemon.allowProbes=true,servers.env[0].name=A';
  await release.cluster.call('POST', '/api/v1/namespaces', { metadata: { name: 'all' } });
  const objects = await render(options);
  // The operator's schema is not at hand, so these are checked only against the Services.
  const monitors = objects.filter(({ kind }) => kind === 'ServiceMonitor');
  expect(objects.filter(({ kind }) => kind === 'Service')).toMatchObject(
    monitors.map(({ spec }) => ({ metadata: { labels: spec.selector.matchLabels } })),
  );
  for (const object of objects.filter((other) => !monitors.includes(other))) {
    const { apiVersion, kind, metadata } = object;
    const scope = `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}${metadata.namespace ? '/namespaces/all' : ''}`;
    await release.cluster.call('POST', `${scope}/${kind.toLowerCase().replace(/s$/, 'se')}s`, object);
  }
  expect(objects.map(({ kind }) => kind)).toContain('Ingress');
});

test('the services answer their probes, and the daemon may read nothing but pods', async () => {
  for (const service of SERVICES) await release.probe(service);
  const account = '/api/v1/namespaces/fleetflame/serviceaccounts/fleetflame-daemon/token';
  const { status } = await release.cluster.call('POST', account, { spec: {} });
  await expect(release.cluster.call('GET', '/api/v1/secrets', undefined, status.token)).rejects.toThrow(/^403/);
});

test.concurrent('a pod that opts in is attached to and labelled; one that does not is left alone until it does', async ({
  expect,
}) => {
  const pod = await deploy('shop', plainDeployment('order-api', { ...OPT_IN, 'fleetflame/service': 'orders' }));
  const other = await deploy('shop', plainDeployment('batch', {}));
  const [jvm] = await release.kubelet.start(pod, ['await', 'burn=300', 'sleep=900000']);
  const [otherJvm] = await release.kubelet.start(other, ['sleep=900000']);
  await expect.poll(() => statesOf('orders')).toEqual(['profiled']);
  jvm.child.stdin.write('\n');
  await expect.poll(() => burntMs('orders')).toBeGreaterThan(200);
  expect(await labelsOf('orders')).toMatchObject({
    ...{ namespace: 'shop', workload: 'order-api', pod: pod.metadata.name, container: 'app', version: '1.4.2' },
    ...{ host: NODE, env: 'prod', attached_late: 'true' },
  });
  const reason = 'Its pod lacks the annotation fleetflame/profile: "true"';
  await expect.poll(() => jvmsOf('Scenes')).toMatchObject([{ reason }]);
  expect(readFileSync(`/proc/${otherJvm.pid}/maps`, 'utf8')).not.toContain('libfleetflame');

  // The JVM still runs the old image, so the new tag is not its version.
  await release.cluster.call('PATCH', `/api/v1/namespaces/shop/pods/${other.metadata.name}`, {
    metadata: { annotations: OPT_IN },
    spec: { containers: [{ name: 'app', image: 'images.test/app:2.0.0' }] },
  });
  await expect.poll(() => labelsOf('Scenes')).toMatchObject({ workload: 'batch' });
  expect(await labelsOf('Scenes')).not.toHaveProperty('version');
  await otherJvm.stop();
});

test.concurrent("a hardened pod's last window is collected as it ends, and so are those of a container that no scan saw", async ({
  expect,
}) => {
  const deployment = example('hardened.yaml', 'hardened');
  deployment.spec.template.spec.containers[0].env[0].value += ',window=10m';
  const pod = await deploy('strict', deployment);
  const runUnseen = async () => (await release.kubelet.start(pod, ['burn=300']))[0].exited;
  expect(await release.running.daemon.container.whilePaused(runUnseen)).toBe(0);
  await expect.poll(() => burntMs('hardened')).toBeGreaterThan(200);
  const labels = { namespace: 'strict', workload: 'hardened', pod: pod.metadata.name, version: '2.4.0' };
  expect(await labelsOf('hardened')).toMatchObject(labels);

  await expect.poll(() => statesOf('hardened')).toEqual(['ended']);
  const jvm = await release.running.daemon.container.whilePaused(async () => {
    const again = await release.kubelet.startContainer(pod, { ...pod.spec.containers[0], args: ['burn=300', 'await'] });
    await again.waitForOutput(/waiting/);
    // As in a pod with a user namespace, where the node sees one user for the process and another for its files.
    const runs = `/proc/${again.pid}/root/fleetflame/spool/v1`;
    for (const id of readdirSync(runs)) {
      chownSync(`${runs}/${id}`, 1234, 1234);
      chmodSync(`${runs}/${id}`, 0o777);
    }
    return again;
  });
  await expect.poll(() => statesOf('hardened')).toEqual(['profiled', 'ended']);
  expect(() => readFileSync(`/proc/${jvm.pid}/root/usr/bin/sh`)).toThrow('ENOENT');
  await release.cluster.call('DELETE', `/api/v1/namespaces/strict/pods/${pod.metadata.name}?gracePeriodSeconds=0`);
  await jvm.stop();
  await expect.poll(() => burntMs('hardened')).toBeGreaterThan(500);
  expect(await labelsOf('hardened')).toMatchObject(labels);
  await expect.poll(() => statesOf('hardened')).toEqual(['ended', 'ended']);
});

test('through an upgrade to TLS with the API away, a run keeps its name and labels, and a new pod waits', async () => {
  const { apiProxy, cluster, kubelet } = release;
  const named = example('hardened.yaml', 'named');
  named.spec.template.metadata.annotations = { 'fleetflame/service': 'first' };
  const [variable] = named.spec.template.spec.containers[0].env;
  variable.value = variable.value.replace('service=named', 'window=500ms');
  const pod = await deploy('strict', named);
  const [jvm] = await kubelet.start(pod, ['await', 'burn=300', 'sleep=900000']);
  await expect.poll(() => labelsOf('first')).toHaveProperty('version');
  const labels = await labelsOf('first');
  const renamed = { metadata: { annotations: { 'fleetflame/service': 'second' } } };
  await cluster.call('PATCH', `/api/v1/namespaces/strict/pods/${pod.metadata.name}`, renamed);

  apiProxy.targetPorts = [Number((await brokenServer()).split(':')[1])];
  apiProxy.cut();
  await release.running.daemon.container.waitForOutput(/Cannot watch the pods of node node-1/);
  const late = example('hardened.yaml', 'late');
  late.spec.template.spec.containers[0].env[0].value += ',window=500ms';
  await kubelet.start(await deploy('strict', late), ['burn=300', 'sleep=900000']);
  // With no attaching it has fewer capabilities, which must be enough for hardened pods.
  expect(await release.upgradeToTls({ daemon: { ...VALUES.daemon, attach: [] } })).toMatch('up to date');
  await release.roll('ingest', 'query', 'daemon');
  await release.probe('query');
  expect(release.running.daemon.pod.spec.containers[0].securityContext.capabilities.add).not.toContain('KILL');
  jvm.child.stdin.write('\n');
  await expect.poll(() => burntMs('first')).toBeGreaterThan(200);
  const waiting = { reason: expect.stringMatching(/^Waiting for Kubernetes to describe its pod. Cannot watch/) };
  await expect.poll(() => jvmsOf('late')).toMatchObject([waiting]);
  expect(await burntMs('late')).toBe(0);

  apiProxy.targetPorts = [cluster.port];
  await expect.poll(() => burntMs('late')).toBeGreaterThan(200);
  expect(await labelsOf('late')).toMatchObject({ workload: 'late', version: '2.4.0' });
  expect([await labelsOf('first'), await burntMs('second')]).toEqual([labels, 0]);
});

test("a sidecar delivers its pod's last window over TLS before it stops", async () => {
  await release.addSecret('strict', 'fleetflame', { 'ingest-token': TOKENS.ingest, 'ca.crt': release.ca });
  const pod = await deploy('strict', example('sidecar.yaml', 'beside'));
  const [sidecar, jvm] = await release.kubelet.start(pod, ['burn=300', 'await']);
  await jvm.waitForOutput(/waiting/);
  await jvm.stop();
  expect(await sidecar.stop()).toBe(0);
  release.kubelet.removeVolumes(pod);
  expect(await burntMs('beside')).toBeGreaterThan(200);
  expect(await labelsOf('beside')).toMatchObject({
    namespace: 'strict',
    pod: pod.metadata.name,
    version: '2.4.0',
    host: NODE,
  });
});
