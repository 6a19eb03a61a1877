import type { Page } from 'playwright-core';
import type { FlameGraphAnswer } from '../../services/query/api/flamegraph-schema.ts';
import { launchBrowser, visit } from '../../test/support/browser.ts';
import { startServer } from '../../test/support/server.ts';
import type { BenchOptions } from '../main.ts';
import { percentile, printTable, verdict } from '../report.ts';

const NODES = 200_000;
const QUICK_NODES = 10_000;
const FUNCTIONS = 20_000;
const ROW_PX = 18;
const ROUNDS = 20;

/** Collapsed text of a tree of this size, whose weight splits unevenly as a real profile's does. */
function profileText(nodeCount: number): string {
  let state = 1;
  const random = (): number => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  const lines: string[] = [];
  function grow(stack: string, nodes: number): void {
    if (nodes === 0) lines.push(`${stack.slice(1)} ${1 + Math.floor(random() ** 6 * 50)}`);
    const first = Math.floor(random() * FUNCTIONS);
    for (let left = nodes, child = 0; left > 0; child++) {
      const size = random() < 0.5 ? left : Math.ceil(left * random());
      const id = (first + child) % FUNCTIONS;
      grow(`${stack};com.shop.p${id % 40}.Class${id % 900}.method${id}`, size - 1);
      left -= size;
    }
  }
  grow('', nodeCount);
  return lines.join('\n');
}

// Runs in the page. A task posted from an animation frame runs once that frame has been rendered.
const PROBE = `
  const afterFrame = (then) => requestAnimationFrame(() => setTimeout(() => then(performance.now())));
  window.firstPaintMs = new Promise((resolve) => {
    new MutationObserver((_, observer) => {
      if (!document.querySelector('.flame canvas')) return;
      observer.disconnect();
      afterFrame(resolve);
    }).observe(document, { childList: true, subtree: true });
  });
  window.timeNext = (type) => {
    window.latencyMs = new Promise((resolve) => {
      // React renders a click or a key before the event ends, but a move in a later task.
      const afterRender = type === 'mousemove' ? setTimeout : (then) => then();
      const listener = ({ timeStamp }) => afterRender(() => afterFrame((now) => resolve(now - timeStamp)));
      addEventListener(type, listener, { once: true, capture: true });
    });
  };`;

/** From an input event to the end of the frame that shows its effect, which `selector` must then find. */
async function latencyMs(page: Page, event: string, act: () => Promise<void>, selector: string): Promise<number> {
  await page.waitForSelector('.busy', { state: 'detached' });
  await page.evaluate(`timeNext('${event}')`);
  await act();
  const elapsedMs = await page.evaluate<number>('latencyMs');
  if ((await page.locator(selector).count()) === 0) throw new Error(`After ${event}, the page has no ${selector}.`);
  return elapsedMs;
}

async function measure(page: Page, url: string, rounds: number): Promise<Record<string, number[]>> {
  const times: Record<string, number[]> = { 'First paint': [], Hover: [], Search: [], Zoom: [] };
  for (let round = 0; round < rounds; round++) {
    await page.goto(url);
    times['First paint'].push(await page.evaluate<number>('firstPaintMs'));
    // A second request may follow the first paint.
    await page.waitForLoadState('networkidle');
    const box = await page.locator('.flame canvas').boundingBox();
    if (!box) throw new Error('The flame graph has no size.');
    for (let step = 0; step < 5; step++) {
      const hover = (): Promise<void> => page.mouse.move(box.x + box.width * (0.1 + step * 0.19), box.y + 2.5 * ROW_PX);
      const click = (): Promise<void> => page.mouse.down().then(() => page.mouse.up());
      times.Hover.push(await latencyMs(page, 'mousemove', hover, '[role=tooltip]'));
      times.Zoom.push(await latencyMs(page, 'click', click, 'button:text-is("Reset")'));
      times.Zoom.push(
        await latencyMs(page, 'keydown', () => page.keyboard.press('Escape'), 'output:has-text("total")'),
      );
    }
    await page.getByLabel('Search frames').focus();
    for (const letter of 'class12') {
      times.Search.push(await latencyMs(page, 'input', () => page.keyboard.type(letter), '.matched'));
    }
  }
  return times;
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const [server, browser] = await Promise.all([startServer(), launchBrowser()]);
  try {
    await server.import(profileText(quick ? QUICK_NODES : NODES), { service: 'large' });
    const whole = await server.get<FlameGraphAnswer>('flamegraph', { maxNodes: 500_000 });
    const { page } = await visit(browser, server.url, { viewport: { width: 1920, height: 1080 } });
    await page.addInitScript(PROBE);
    const rows = [];
    for (const [detail, nodes] of [
      ['default', ''],
      ['every node', '&nodes=250000'],
    ]) {
      const times = await measure(page, `${server.url}/explore?refresh=off${nodes}`, quick ? 1 : ROUNDS);
      for (const [step, values] of Object.entries(times)) {
        const targetMs = step === 'First paint' ? 1000 : 50;
        const [median, slow] = [percentile(values, 0.5), percentile(values, 0.9)];
        rows.push([
          detail,
          step,
          values.length,
          median.toFixed(0),
          slow.toFixed(0),
          Math.max(...values).toFixed(0),
          targetMs,
          verdict(slow <= targetMs),
        ]);
      }
    }
    console.log(`A stored profile of ${whole.nodes.parent.length} nodes, in headless Chromium at 1920 × 1080.`);
    console.log(
      'First paint counts from navigation, with the query; the rest from the input event to the rendered frame.',
    );
    console.log('With every node, the page paints the heaviest first. The other steps wait until it has them all.\n');
    printTable(
      ['Detail fetched', 'Step', 'Times', 'Median ms', 'p90 ms', 'Slowest ms', 'Target ms', 'p90 against target'],
      rows,
    );
  } finally {
    await Promise.all([browser.close(), server.stop()]);
  }
}
