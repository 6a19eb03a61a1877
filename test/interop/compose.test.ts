import { chmodSync, chownSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { compileFleet } from '../../demo/fleet.ts';
import { packagePath } from '../../runtime/package.ts';
import { type Container, dockerStage, fleetflameImage, jvmMounts, Machine } from '../deploy/machine.ts';
import { AS_READER, TOKENS } from '../deploy/tokens.ts';
import { condaPackage } from '../support/conda.ts';
import { AGENT_PATH, execute } from '../support/jvm.ts';
import { Postgres } from '../support/postgres.ts';
import { freePort, Process, temporaryFolder } from '../support/process.ts';

const SECRETS = `ADMIN_TOKEN=${TOKENS.admin}\nINGEST_TOKEN=${TOKENS.ingest}\nREAD_TOKEN=${TOKENS.read}\nPOSTGRES_PASSWORD=p\nGRAFANA_PASSWORD=g\n`;

let compose: string;

beforeAll(async () => {
  compose = join(await condaPackage('docker-compose', 'docker-compose=5'), 'bin/docker-compose');
});

async function composeServices(secrets: string) {
  const envFile = join(temporaryFolder(), '.env');
  writeFileSync(envFile, secrets);
  const args = ['--file', packagePath('docker-compose.yml'), '--env-file', envFile, 'config', '--format', 'json'];
  const { stdout, stderr } = await execute(compose, args, { env: { HOME: dirname(envFile) } });
  expect(stderr).toBe('');
  return JSON.parse(stdout).services;
}

test('Compose has no secret of its own, and publishes ports on loopback only', async () => {
  await expect(composeServices('')).rejects.toThrow('write .env as docs/deploy.md shows');
  const services: { ports? }[] = Object.values(await composeServices(SECRETS));
  expect(services.flatMap(({ ports = [] }) => ports.map((port) => `${port.host_ip}:${port.published}`)).sort()).toEqual(
    ['127.0.0.1:3000', '127.0.0.1:4040', '127.0.0.1:4041'],
  );
});

test('the profile of Citus joins its nodes and distributes before a service starts', async () => {
  const url = 'postgres://fleetflame:p@citus/fleetflame';
  const services = await composeServices(`${SECRETS}COMPOSE_PROFILES=citus\nFLEETFLAME_DATABASE_URL=${url}\n`);
  const afterSuccess = { condition: 'service_completed_successfully' };
  expect(services).toMatchObject({
    ingest: { environment: { DATABASE_URL: url }, depends_on: { distribute: afterSuccess } },
    distribute: { environment: { DATABASE_URL: url }, depends_on: { 'citus-nodes': afterSuccess } },
  });
  expect(Object.keys(await composeServices(SECRETS))).not.toContain('citus');
});

test("its services, run as containers with no root, carry the demo's samples to Grafana's data source", async () => {
  const services = await composeServices(SECRETS);
  const [machine, postgres, redisPort] = await Promise.all([Machine.start(), Postgres.start(), freePort()]);
  // Its output of the file keeps a doubled $.
  const script = services.redis.command[2]
    .replaceAll('$$', '$')
    .replace('redis-server', `redis-server --bind 127.0.0.1 --port ${redisPort}`);
  await new Process('sh', ['-c', script], { env: services.redis.environment, cwd: temporaryFolder() }).waitForOutput(
    /Ready to accept/,
  );
  onTestFinished(() => machine.stop());
  const user = services.postgres.environment.POSTGRES_USER;
  await execute('psql', [
    postgres.superuserUrl,
    '-c',
    `create user ${user}`,
    '-c',
    `create database ${user} owner ${user}`,
  ]);
  const [classes, spool] = [join(temporaryFolder(), 'classes'), temporaryFolder()];
  await compileFleet(classes);
  const demoMounts = [...jvmMounts(classes), { from: AGENT_PATH, to: '/fleetflame/libfleetflame.so' }];
  const images = { demo: { ...dockerStage('demo'), mounts: demoMounts }, default: fleetflameImage() };
  chownSync(spool, Number.parseInt(images.default.user, 10), 0);
  chmodSync(spool, 0o755);

  const running: Record<string, Container> = {};
  const start = (name: string) => {
    const { build, command, environment, volumes = [], read_only: readOnlyRoot, stdin_open: hasInput } = services[name];
    const localText = JSON.stringify(environment)
      .replace('0.0.0.0', machine.addressOf(name))
      .replace('@postgres:5432', `@127.0.0.1:${postgres.port}`)
      .replace('@redis:6379', `@127.0.0.1:${redisPort}`);
    const image = images[build.target ?? 'default'];
    expect(Number.parseInt(image.user, 10)).toBeGreaterThan(0);
    const mounts = volumes.map(({ source, target }) => ({ from: { spool }[source], to: target }));
    running[name] = machine.run({ image, args: command, env: JSON.parse(localText), mounts, readOnlyRoot });
    if (!hasInput) running[name].child.stdin.end();
  };
  for (const name of ['ingest', 'query', 'worker']) start(name);
  for (const service of Object.values(running)) await service.waitForOutput(/ is ready/);
  const jvms = Object.keys(services).filter((name) => services[name].build?.target === 'demo');
  for (const name of ['daemon', ...jvms]) start(name);

  const query = `http://${machine.addressOf('query')}:4040`;
  const get = async (route: string) => (await fetch(`${query}/api/v1/${route}`, { headers: AS_READER })).json();
  await expect.poll(async () => (await get('agents')).jvmCount).toBe(3);
  const [, ...check] = services.query.healthcheck.test;
  await execute(
    check[0],
    check.slice(1).map((word) => word.replace('http://127.0.0.1:4040', query)),
  );
  for (const name of [...jvms, 'daemon']) await running[name].stop();
  await expect.poll(async () => (await get('agents')).states).toEqual([{ state: 'ended', jvms: 3 }]);
  expect((await get('functions?query=cpu{service_name="search",env="demo"}')).total).toBeGreaterThan(0);
  expect((await fetch(`${query}/api/v1/functions?query=cpu`)).status).toBe(401);
  const redisKeys = async (...flags: string[]) =>
    (await execute('redis-cli', ['-p', `${redisPort}`, ...flags, 'dbsize'])).stdout;
  expect([await redisKeys(), await redisKeys('-a', 'p')]).toEqual([
    expect.stringMatching(/^NOAUTH/),
    expect.stringMatching(/^[1-9]/),
  ]);
  const asSender = { authorization: `Bearer ${TOKENS.ingest}` };
  await fetch(`${query}/ingest?name=pushed&format=folded`, { method: 'POST', body: 'a 1', headers: asSender });
  expect((await get('functions?query=cpu{service_name="pushed"}&to=now%2B1m')).total).toBe(1e7);

  const provisioning = readFileSync(packagePath('deploy/grafana/provisioning/datasources/fleetflame.yaml'), 'utf8');
  const [source] = parse(provisioning.replace(/\$(\w+)/g, (_, name) => services.grafana.environment[name])).datasources;
  const reply = await fetch(
    `${source.url.replace('query', machine.addressOf('query'))}/querier.v1.QuerierService/LabelValues`,
    {
      method: 'POST',
      headers: {
        authorization: `Basic ${btoa(`${source.basicAuthUser}:${source.secureJsonData.basicAuthPassword}`)}`,
        'content-type': 'application/json',
      },
      body: JSON.stringify({ name: 'version' }),
    },
  );
  expect(await reply.json()).toEqual({ names: ['2.3.1', '2.4.0', '5.0.2'] });
});
