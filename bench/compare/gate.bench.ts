import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { randomLcg } from 'd3-random';
import { diffRunFiles } from '../../cli/diff/diff-files.ts';
import { type ProfileFile, readProfileFile } from '../../cli/views/profile-files.ts';
import { gate } from '../../profile/compare/gate-verdict.ts';
import { formatPercent } from '../../profile/compare/wording.ts';
import { packagePath } from '../../runtime/package.ts';
import { execute } from '../../test/support/jvm.ts';
import { fleetflame, temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { progress } from '../measures.ts';
import { printTable, verdict } from '../report.ts';

const RUNS_A_SIDE = 5;
const TRIALS = 20;
const LIMIT = 0.05;
const ADDED_SHARE = 0.1;
const INVOICES = 400_000;
const PLANTED = 'invoices.Invoice.checkDigits';
const SOURCE = 'src/main/java/invoices/Invoice.java';
const OF_TESTS = { query: 'cpu', limit: 10_000, focus: 'invoices.InvoiceTest.survivesRendering' };

/** A command, and the runs of it that are recorded so far. */
interface Pool {
  cwd: string;
  command: string[];
  files: ProfileFile[];
}

/** A built copy of the example, in which one method goes over its text `extraPasses` more times. */
async function built(invoices: number, extraPasses = 0): Promise<Pool> {
  const cwd = temporaryFolder();
  cpSync(packagePath('examples/invoices'), cwd, { recursive: true });
  const extra = `for (int left = (int) (text.length() * ${extraPasses}); left > 0; left -= text.length())
    for (int i = Math.min(left, text.length()) - 1; i >= 0; i--) remainder = (remainder * 256 + text.charAt(i)) % 97;`;
  const source = readFileSync(join(cwd, SOURCE), 'utf8');
  if (extraPasses > 0) writeFileSync(join(cwd, SOURCE), source.replace('return 98', `${extra} $&`));
  await execute('mvn', ['-q', '-B', '-Dinvoices=1', 'test', 'dependency:copy-dependencies'], { cwd });
  return { cwd, command: ['mvn', '-q', '-B', '-o', `-Dinvoices=${invoices}`, 'test'], files: [] };
}

/** The same tests as a plain program, with no build tool. */
function plainJob({ cwd }: Pool, invoices: number): Pool {
  const classPath = 'target/classes:target/test-classes:target/dependency/*';
  const main = ['org.junit.runner.JUnitCore', 'invoices.InvoiceTest'];
  return { cwd, command: ['java', `-Dinvoices=${invoices}`, '-cp', classPath, ...main], files: [] };
}

async function record(...pools: Pool[]): Promise<void> {
  for (const { cwd, command, files } of pools) {
    const file = join(temporaryFolder(), 'run.pb.gz');
    const { code, stderr } = await fleetflame(['record', '--output', file, '--', ...command], { cwd });
    if (code !== 0) throw new Error(stderr);
    files.push(readProfileFile(file));
  }
}

/** The method's share of the tests' CPU. */
async function shareIn({ files }: Pool): Promise<number> {
  const { functions } = await diffRunFiles([files.slice(0, -1), files.slice(-1)], { ...OF_TESTS, own: true });
  const { baseShare = 0, share = 0 } = functions.find(({ name }) => name === PLANTED) ?? {};
  return (baseShare * (files.length - 1) + share) / files.length;
}

async function trials(base: Pool, changed: Pool): Promise<Record<'fail' | 'named' | 'unknown' | 'pass', number>> {
  const random = randomLcg(0.5);
  const drawn = (files: ProfileFile[]): ProfileFile[] =>
    files
      .map((file) => ({ file, place: random() }))
      .sort((a, b) => a.place - b.place)
      .slice(0, RUNS_A_SIDE)
      .map(({ file }) => file);
  const counts = { fail: 0, named: 0, unknown: 0, pass: 0 };
  for (let trial = 0; trial < TRIALS; trial++) {
    const baseFiles = drawn(base.files);
    const files = drawn(changed.files.filter((file) => !baseFiles.includes(file)));
    const { regression, culprits } = await diffRunFiles([baseFiles, files], { query: 'cpu', limit: 1 });
    const outcome = gate(regression, LIMIT);
    counts[outcome]++;
    if (outcome === 'fail' && culprits[0]?.name === PLANTED) counts.named++;
  }
  return counts;
}

/** Records runs until `--seconds` have passed, and at least as many as one trial needs. Trials draw from those. */
export async function run({ quick, seconds = quick ? 1 : 370 }: BenchOptions): Promise<void> {
  const endMs = Date.now() + seconds * 1000;
  const invoices = quick ? INVOICES / 10 : INVOICES;
  const base = await built(invoices);
  const [once, twice] = [1, 2].map((times) => plainJob(base, (times * invoices) / 8));
  for (let round = 0; round < RUNS_A_SIDE + (quick ? 0 : 2); round++) await record(once, twice);
  // What the method costs depends on the processor, so the first runs decide how much it must add.
  while (base.files.length < RUNS_A_SIDE) await record(base);
  const planted = await built(invoices, ADDED_SHARE / (await shareIn(base)));
  while (planted.files.length < RUNS_A_SIDE || Date.now() < endMs) {
    progress(`recording round ${planted.files.length + 1}`);
    await record(planted, base);
  }

  const rows: (string | number)[][] = [];
  for (const [name, before, after, isMet] of [
    ['A job does its work twice', once, twice, (failed: number) => failed === TRIALS],
    ["Maven: one method adds 10% to the tests' CPU", base, planted, (_: number, named: number) => named >= 18],
    ['Maven: equal builds', base, base, (failed: number) => failed <= 1],
  ] as const) {
    const { fail, named, unknown, pass } = await trials(before, after);
    const pool = before === after ? `${before.files.length}` : `${before.files.length} and ${after.files.length}`;
    rows.push([name, pool, fail, after === planted ? named : '', unknown, pass, verdict(isMet(fail, named))]);
  }
  const outcomes = ['Failed', 'And named the method first', 'Could not tell', 'Passed'];
  printTable([`Of ${TRIALS} trials`, 'Runs to draw from', ...outcomes, 'Target'], rows);
  const [ofTests, ofAll] = await Promise.all(
    [OF_TESTS, { query: 'cpu', limit: 1 }].map(async (query) => {
      const { culprits } = await diffRunFiles([base.files, planted.files], query);
      const row = culprits.find(({ name }) => name === PLANTED);
      return row ? formatPercent(row.change) : 'too little to find';
    }),
  );
  console.log(`Over all runs, the method adds ${ofTests} to the tests' CPU, and ${ofAll} to all CPU but the JIT's.`);
}
