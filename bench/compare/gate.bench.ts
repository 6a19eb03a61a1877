import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { randomLcg } from 'd3-random';
import { diffFiles } from '../../cli/diff-files.ts';
import { gate } from '../../profile/compare/gate.ts';
import { packagePath } from '../../runtime/package.ts';
import { execute } from '../../test/support/jvm.ts';
import { fleetflame, temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { progress } from '../measures.ts';
import { printTable, verdict } from '../report.ts';

const RUNS_A_SIDE = 5;
const TRIALS = 20;
const LIMIT = 0.05;
const INVOICES = 300_000;
const PLANTED = 'invoices.Invoice.checkDigits';
const SOURCE = 'src/main/java/invoices/Invoice.java';

interface Variant {
  cwd: string;
  invoices: number;
  files: string[];
}

/** A built copy of the example. With `isPlanted`, one method goes over its text twice. */
async function variant(invoices: number, isPlanted = false): Promise<Variant> {
  const cwd = temporaryFolder();
  cpSync(packagePath('examples/invoices'), cwd, { recursive: true });
  const source = readFileSync(join(cwd, SOURCE), 'utf8');
  if (isPlanted)
    writeFileSync(
      join(cwd, SOURCE),
      source.replace('for (int i = 0; i < text', 'for (int pass = 0; pass < 2; pass++) $&'),
    );
  await execute('mvn', ['-q', '-B', '-Dinvoices=1', 'test'], { cwd });
  return { cwd, invoices, files: [] };
}

async function record({ cwd, invoices, files }: Variant): Promise<void> {
  const file = join(cwd, `run-${files.length}.pb.gz`);
  const { code, stderr } = await fleetflame(
    ['record', '-o', file, 'mvn', '-q', '-B', '-o', `-Dinvoices=${invoices}`, 'test'],
    { cwd },
  );
  if (code !== 0) throw new Error(stderr);
  files.push(file);
}

/** Records `--steps` runs of each changed build, and twice as many of the base. Each trial draws its runs from those. */
export async function run({ quick, steps = quick ? RUNS_A_SIDE : 20 }: BenchOptions): Promise<void> {
  const invoices = quick ? INVOICES / 10 : INVOICES;
  const base = await variant(invoices);
  const planted = await variant(invoices, true);
  const doubled = await variant(2 * invoices);
  for (let step = 0; step < steps; step++) {
    progress(`recording round ${step + 1} of ${steps}`);
    for (const each of [base, planted, base, doubled]) await record(each);
  }
  const random = randomLcg(0.5);
  const shuffled = (files: string[]): string[] =>
    files
      .map((file) => ({ file, place: random() }))
      .sort((a, b) => a.place - b.place)
      .map(({ file }) => file);
  const rows: (string | number)[][] = [];
  for (const [name, changed, isMet] of [
    ['The tests run twice', doubled, (failed: number) => failed === TRIALS],
    ['One method does twice the work', planted, (_: number, named: number) => named >= 18],
    ['Equal builds', base, (failed: number) => failed <= 1],
  ] as const) {
    const counts = { fail: 0, pass: 0, unknown: 0, named: 0 };
    for (let trial = 0; trial < TRIALS; trial++) {
      const baseFiles = shuffled(base.files).slice(0, RUNS_A_SIDE);
      const files = shuffled(changed.files.filter((file) => !baseFiles.includes(file))).slice(0, RUNS_A_SIDE);
      const { regression, culprits } = await diffFiles(baseFiles, files, { query: 'cpu', limit: 1 });
      const outcome = gate(regression, LIMIT);
      counts[outcome]++;
      if (outcome === 'fail' && culprits[0]?.name === PLANTED) counts.named++;
    }
    rows.push([
      name,
      counts.fail,
      counts.named,
      counts.unknown,
      counts.pass,
      verdict(isMet(counts.fail, counts.named)),
    ]);
  }
  printTable(
    [`Of ${TRIALS} trials`, 'Failed', 'And named the method first', 'Could not tell', 'Passed', 'Target'],
    rows,
  );
  const ofTests = { query: 'cpu', limit: 1, focus: 'invoices.InvoiceTest.survivesRendering' };
  const { culprits } = await diffFiles(base.files, planted.files, ofTests);
  console.log(
    `The method adds ${(100 * (culprits.find(({ name }) => name === PLANTED)?.change ?? 0)).toFixed(1)}% to the tests' CPU.`,
  );
}
