import { readdirSync } from 'node:fs';
import { test } from 'vitest';
import { isRunning, listProcesses, readProcFile, readStat } from '../../agent/host/discovery/proc.ts';
import { FLEET } from '../../demo/fleet.ts';
import type { AgentsAnswer } from '../../services/query/api/agents-schema.ts';
import type { FindingsAnswer } from '../../services/query/api/findings-schema.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import { fleetflame, startFleetflame, temporaryFolder } from '../support/process.ts';

const DEMO = ['demo', '--http-port', '0', '--grpc-port', '0'];

function startDemo() {
  const TMPDIR = temporaryFolder();
  const demo = startFleetflame(DEMO, { env: { TMPDIR } });
  return { demo, TMPDIR };
}

// The first test mostly waits, so the others run beside it.
test.concurrent('the demo shows real JVMs at work, finds its slow release, and leaves no process and no file after SIGINT', async ({
  expect,
}) => {
  const { demo, TMPDIR } = startDemo();
  // Nine JVMs and a new database start at once, which on a busy machine takes minutes.
  await expect.poll(() => demo.stdout, { timeout: 300_000 }).toContain('dashboard is at');
  const [, url] = await demo.waitForOutput(/dashboard is at (\S+)\/#key=/);
  const get = async <Answer>(route: string) => (await (await fetch(`${url}/api/v1/${route}`)).json()) as Answer;
  const names = async () =>
    (await get<FunctionsAnswer>('functions?query=cpu&limit=5000')).functions.map(({ name }) => name);
  const own = ['checkout', 'search', 'images'].map((service) => expect.stringMatching(`^shop\\.${service}\\.`));
  await expect.poll(names).toEqual(expect.arrayContaining(own));
  const jvms = async () => (await get<AgentsAnswer>('agents?state=profiled')).jvms;
  await expect.poll(jvms).toHaveLength(FLEET.length);
  const processes = (await jvms()).flatMap(({ pid }) => readStat(pid) ?? []);
  expect(processes).toHaveLength(FLEET.length);
  // The release also allocates more, which may be found first.
  const cpuFindings = async () =>
    (await get<FindingsAnswer>('findings?service=checkout')).findings.filter(({ type }) => type === 'cpu');
  // Its JVMs give way on a busy machine, and then take longer to have enough samples.
  await expect
    .poll(cpuFindings, { timeout: 360_000 })
    .toMatchObject([
      { sentence: expect.stringMatching(/^checkout 2\.4\.0 in prod costs more than 2\.3\.1: shop\.checkout\./) },
    ]);

  expect(await demo.stop('SIGINT')).toBe(0);
  expect(processes.filter(isRunning)).toEqual([]);
  expect(readdirSync(TMPDIR)).toEqual([]);
}, 720_000);

test.concurrent('the JVMs end when the demo is killed', async ({ expect }) => {
  const { demo, TMPDIR } = startDemo();
  const jvms = () =>
    listProcesses().filter(({ pid, name }) => name === 'java' && readProcFile(pid, 'cmdline')?.includes(TMPDIR));
  await expect.poll(() => jvms().length).toBeGreaterThan(3);
  const processes = jvms();
  await demo.stop('SIGKILL');
  await expect.poll(() => processes.filter(isRunning)).toEqual([]);
});

test.concurrent('with no JDK, the demo says what to install', async ({ expect }) => {
  const { code, stderr } = await fleetflame(DEMO, { env: { JAVA_HOME: temporaryFolder() } });
  expect([code, stderr]).toEqual([1, expect.stringContaining('apt install default-jdk-headless')]);
});
