import type { Browser, Locator, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { launchBrowser, type Visit, visit } from '../support/browser.ts';
import { type Server, startOnPostgres } from '../support/server.ts';

export const ROW_PX = 18;

/** Ten minutes that ended a while ago, so that no test depends on the clock. */
export const START_MS = Math.floor(Date.now() / 60_000) * 60_000 - 20 * 60_000;
export const RANGE = { from: String(START_MS), to: String(START_MS + 10 * 60_000) };

/** A real server and a browser for one test file. A test fails if any of its pages had a fault. */
export function useSite() {
  let browser: Browser;
  const visits: Visit[] = [];
  const site = {
    server: undefined as unknown as Server,

    async open(path: string, parameters: Record<string, string> = {}): Promise<Page> {
      const url = new URL(path, site.server.url);
      for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
      url.hash = `key=${site.server.key}`;
      const opened = await visit(browser, url.href);
      visits.push(opened);
      return opened.page;
    },

    /** Imports collapsed stacks, at 10 ms a sample, some minutes into the range. */
    async seed(service: string, stacks: string[], { minute = 0, labels = [] as string[], type = 'cpu' } = {}) {
      await site.server.import(stacks.join('\n'), { service, type, label: labels, at: START_MS + minute * 60_000 });
    },

    async api(method: string, route: string, body?: unknown) {
      const content =
        body === undefined ? {} : { body: JSON.stringify(body), headers: { 'content-type': 'application/json' } };
      const response = await site.server.fetch(route, { method, ...content });
      return { status: response.status, body: response.status === 204 ? undefined : await response.json() };
    },
  };
  beforeAll(async () => {
    [site.server, browser] = await Promise.all([startOnPostgres(), launchBrowser()]);
  });
  afterEach(async () => {
    const finished = visits.splice(0);
    await Promise.all(finished.map(({ page }) => page.context().close()));
    expect(finished.flatMap(({ faults }) => faults)).toEqual([]);
  });
  afterAll(() => Promise.all([browser?.close(), site.server?.stop()]));
  return site;
}

export function card(page: Page, title: string): Locator {
  return page.getByRole('region', { name: title, exact: true });
}

/** Waits until an element's text, with its spacing evened out, holds `text`. */
export function shows(locator: Locator, text: string | RegExp) {
  return expect
    .poll(async () => (await locator.allInnerTexts()).join(' ').replace(/\s+/g, ' '), { interval: 50 })
    .toMatch(text);
}

export function rowsOf(table: Locator): Locator {
  return table.locator('tbody tr');
}

/** Waits until no answer on the page is outdated or still to come. */
export function settled(page: Page) {
  return expect.poll(() => page.locator('[aria-busy=true], .busy').count(), { interval: 50 }).toBe(0);
}

/** Where a flame graph's frame is, for `click` and `hover`: its row, and how far across the graph. */
export async function frameAt(page: Page, row: number, across: number) {
  const { width } = await page.getByRole('application').locator('canvas').boundingBox();
  return { position: { x: width * across, y: (row + 0.5) * ROW_PX } };
}

export function parameterOf(page: Page, name: string): string | null {
  return new URL(page.url()).searchParams.get(name);
}
