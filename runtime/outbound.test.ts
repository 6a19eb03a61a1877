import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, afterEach, expect, test, vi } from 'vitest';
import { send } from './outbound.ts';

// It is the proxy, and also the server that a request reaches directly.
const tunnels = [];
const server = createServer((request, response) => response.end(request.url)).listen(0, '127.0.0.1');
server.on('connect', (request, socket) => {
  tunnels.push(request.url);
  socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
});
await once(server, 'listening');
const { port } = server.address();
afterAll(() => server.close());
afterEach(() => vi.unstubAllEnvs());

function useProxy(noProxy = '', proxy = `http://127.0.0.1:${port}`) {
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy']) vi.stubEnv(name, undefined);
  for (const name of ['HTTP_PROXY', 'HTTPS_PROXY']) vi.stubEnv(name, proxy);
  vi.stubEnv('NO_PROXY', noProxy);
}
const seenAs = async (url) => (await send(url, {})).text();

test('requests go through the proxy', async () => {
  useProxy();
  expect(await seenAs('http://profiles.invalid/a')).toBe('http://profiles.invalid/a');
  await expect(seenAs('https://profiles.invalid/a')).rejects.toThrow();
  expect(tunnels).toEqual(['profiles.invalid:443']);
});

test('loopback and the hosts in NO_PROXY are reached directly', async () => {
  useProxy();
  expect(await seenAs(`http://127.0.0.1:${port}/a`)).toBe('/a');
  useProxy('[::ffff:7f00:1]');
  expect(await seenAs(`http://[::ffff:7f00:1]:${port}/a`)).toBe('/a');
});

test("a proxy's password is in no error", async () => {
  useProxy('', 'http://me:s3/cret@proxy');
  await expect(seenAs('http://other.invalid/')).rejects.toThrow(/^HTTPS_PROXY or HTTP_PROXY is not a URL[^3]*$/);
});
