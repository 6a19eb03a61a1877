import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';

/** Keeps Chromium from talking to anything but the page under test. */
const QUIET = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  '--no-first-run',
];

/** With no graphics card, emulating one is slower than drawing in software. */
const NO_GPU = '--disable-gpu';

export function launchBrowser(): Promise<Browser> {
  const executablePath = (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)))
    .find((path) => existsSync(path));
  if (!executablePath) throw new Error('Chromium is not on the PATH. Install it with: sudo apt-get install chromium');
  return chromium.launch({ executablePath, args: [...QUIET, NO_GPU] });
}

export interface Visit {
  page: Page;
  /** Uncaught errors, breaches of the content security policy, and requests to other hosts. */
  faults: string[];
}

/** Opens a URL in a browser context of its own. */
export async function visit(browser: Browser, url: string, options: BrowserContextOptions = {}): Promise<Visit> {
  const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, ...options });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => message.text().includes('Content Security Policy') && faults.push(message.text()));
  page.on('request', (request) => {
    if (new URL(request.url()).origin !== new URL(url).origin) faults.push(`Requested ${request.url()}`);
  });
  await page.goto(url);
  return { page, faults };
}
