import { expect, test } from 'vitest';
import { jarPath } from '../../agent/host/jars.ts';
import { packagePath } from '../../runtime/package.ts';
import { compileFolder, type JvmOptions, startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { attach } from './attach.ts';
import { readApplied, writeControl } from './control.ts';
import { readRun, stacksOf, startProfiled } from './profiled-run.ts';
import { requestCounts, weightsByTag } from './requests.ts';

async function launch(jvmArgs: string[] = []): Promise<JvmOptions> {
  const api = jarPath('api');
  const classPath = [api, await compileFolder(packagePath('test/native/named-work'), [api])];
  return { command: ['Named'], classPath, jvmArgs: ['-Xmx64m', '-XX:TieredStopAtLevel=1', ...jvmArgs] };
}

test('the Java API is silent with no agent, and names and counts work after an attach, except while stopped', async () => {
  const spool = temporaryFolder();
  const jvm = await startJvm(await launch());
  await jvm.printed('done 0');
  expect(await attach(jvm, `spool=${spool},interval=1ms,alloc-interval=16k,window=100ms`)).toBe(0);
  const { folder } = readRun(spool, jvm);
  for (const [round, sampling] of ['on', 'off', 'on'].entries()) {
    writeControl(folder, [`revision=${round}`, `sampling=${sampling}`]);
    await expect.poll(() => readApplied(folder)?.revision).toBe(`${round}`);
    jvm.resume();
    await jvm.printed(`done ${round + 1}`);
  }
  jvm.child.stdin.end();
  expect([await jvm.exited, jvm.stderr]).toEqual([0, '']);

  const counts = requestCounts({ folder });
  expect(Object.keys(counts)).toHaveLength(501);
  expect(counts).toMatchObject({
    'job: parse': { requests: 2, errors: 0 },
    'job: validate 😀': { requests: 2, errors: 2 },
    'item 497': { requests: 2, errors: 0 },
    '[other]': { requests: 2 * 502, errors: 0 },
  });
  for (const type of ['cpu', 'alloc']) {
    const stacks = stacksOf({ folder }, type);
    const endpoints = ['parse', 'validate', 'store', 'unnamed'].map((name) =>
      Object.keys(weightsByTag(stacks, `Named.${name}`)),
    );
    expect(endpoints).toEqual([['job: parse'], ['job: validate 😀'], ['job: parse'], ['']]);
  }
  const tracesOf = (name) => Object.keys(weightsByTag(stacksOf({ folder }, 'cpu'), `Named.${name}`, 'trace_id'));
  const anId = expect.stringMatching(/^[0-9a-f]{32}$/);
  expect(tracesOf('parse').filter(Boolean)).toEqual(expect.arrayContaining([anId]));
  expect(tracesOf('validate')).toEqual(['']);
});

test('under -Xcheck:jni, and so in safepoint mode, samples have their names and the JVM has no complaint', async () => {
  const spool = temporaryFolder();
  const jvm = await startProfiled(spool, { ...(await launch(['-Xcheck:jni'])), agent: 'interval=1ms' });
  jvm.child.stdin.end();
  expect([await jvm.exited, jvm.stdout]).toEqual([0, 'done 0\n']);
  const { info, stacks } = readRun(spool, jvm);
  const named = new Set(stacks.flatMap(({ names, labels }) => (names.includes('Named.burn') && labels.endpoint) || []));
  expect([info.mode, named.size > 0]).toEqual(['safepoint', true]);
  expect(Object.keys(weightsByTag(stacks, 'Named.unnamed')).join('')).toBe('');
});

test('a class loader may use the Java API while its first call is under way', async () => {
  const jvm = await startProfiled(temporaryFolder(), {
    ...(await launch()),
    command: ['Reentrant'],
    timeoutMs: 30_000,
  });
  expect([await jvm.exited, jvm.stdout]).toEqual([0, 'true\n']);
});
