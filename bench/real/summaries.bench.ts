import { CallTree, ROOT } from '../../profile/call-tree.ts';
import { FrameTable } from '../../profile/frame-table.ts';
import { HOUR_MS, SECOND_MS } from '../../profile/time.ts';
import type { FlameGraphAnswer } from '../../services/query/api/flamegraph-schema.ts';
import { Deployment, pastHourMs } from '../fleet/deployment.ts';
import { FleetDriver, jvmsOf } from '../fleet/driver.ts';
import type { WindowContent } from '../fleet/model.ts';
import type { BenchOptions } from '../main.ts';
import { duration, progress } from '../measures.ts';
import { printTable, verdict } from '../report.ts';
import { RecordedService, Release } from './model.ts';
import { recordingFor, sendRange } from './replay.ts';

const PIXELS = 2000;
/** The zooms go to the nodes whose shares of the graph are nearest to these. */
const ZOOM_SHARES = [1, 0.05, 0.002];

/** Keeps the exact tree of the `cpu` windows that it plays. */
class WatchedService extends RecordedService {
  readonly tree = new CallTree();
  readonly table = new FrameTable();
  private readonly keys = this.release.recording.functions.map((info) => this.table.keyOf(info));

  override nextWindow(type: string): WindowContent {
    const content = super.nextWindow(type);
    const { stacks, weights } = content.profile;
    for (let position = 0; type === 'cpu' && position < weights.length; position++) {
      const stack = stacks.at(position) ?? [];
      let node = ROOT;
      for (let i = 0; i < stack.length; i += 2) node = this.tree.child(node, this.keys[stack[i]]);
      this.tree.addSelf(node, weights[position]);
    }
    return content;
  }
}

/** Of the boxes below `top` that are a pixel wide: how many there are and are missing, and the most that one lacks. */
function judge({ tree, table }: WatchedService, top: number, { nodes, names }: FlameGraphAnswer): number[] {
  const totals = tree.totals();
  const shown = new Map<number, number>();
  const placed = [ROOT];
  for (let index = 1; index < nodes.total.length; index++) {
    placed[index] = tree.child(placed[nodes.parent[index]], table.find(names[nodes.name[index]]));
    shown.set(placed[index], nodes.total[index]);
  }
  const pixel = totals[top] / PIXELS;
  const wide = new Set([top]);
  for (let node = top + 1; node < totals.length; node++)
    if (totals[node] >= pixel && wide.has(tree.parents[node])) wide.add(node);
  const boxes = [...wide].slice(1);
  const mostLacking = boxes.reduce((most, node) => Math.max(most, totals[node] - (shown.get(node) ?? 0)), 0);
  return [boxes.length, boxes.filter((node) => !shown.has(node)).length, mostLacking / pixel];
}

/** Summarises `--seconds` of `--jvms` that run javac, and compares their flame graph and two zooms with what was sent. */
export async function run({ quick, jvms = quick ? 4 : 100, seconds = quick ? 20 : 300 }: BenchOptions): Promise<void> {
  const service = new WatchedService('javac', new Release(await recordingFor('javac', quick)));
  const deployment = await Deployment.start(['ingest', 'query']);
  const { ingest, query } = deployment.parts;
  const fromMs = pastHourMs();
  progress('sending');
  const driver = new FleetDriver(ingest.grpcAddress, jvms);
  await driver.connected();
  await sendRange(driver, jvmsOf(service, jvms), { fromMs, toMs: fromMs + seconds * SECOND_MS });
  await driver.stop();
  await deployment.finishJobs();

  const { tree, table } = service;
  const totals = tree.totals();
  const rows: (string | number)[][] = [];
  for (const share of ZOOM_SHARES) {
    const distance = (node: number): number => Math.abs(totals[node] / totals[ROOT] - share);
    const top = totals.reduce((best, _, node) => (distance(node) < distance(best) ? node : best), ROOT);
    const zoom: string[] = [];
    for (let node = top; node !== ROOT; node = tree.parents[node]) zoom.unshift(table.frames[tree.keys[node]].name);
    const before = deployment.cpu().query;
    const parameters = { query: 'cpu', from: fromMs, to: fromMs + HOUR_MS, maxNodes: 50_000, zoom };
    const answer = await query.get<FlameGraphAnswer>('flamegraph', parameters);
    const [boxes, missing, mostLacking] = judge(service, top, answer);
    rows.push([
      `${(100 * share).toFixed(1)}%`,
      `${((100 * answer.trimmed) / answer.total).toFixed(1)}%`,
      boxes,
      `${missing}, ${verdict(missing === 0 && answer.trimmed === 0)}`,
      mostLacking.toFixed(2),
      (((answer.maxMissing ?? 0) * PIXELS) / totals[top]).toFixed(2),
      duration(deployment.cpu().query - before),
    ]);
  }
  await deployment.stop();
  const lacks = ['Most that one lacks, pixels', 'As the answer bounds it'];
  printTable(['Part of the graph', 'Under [trimmed]', 'Boxes a pixel wide', 'Missing', ...lacks, 'CPU'], rows);
}
