import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkLabels, checkServiceName } from '../../../profile/labels.ts';
import type { RunInfo } from '../spool/run-files.ts';
import { parseManifest } from './manifest.ts';
import { identifyRun } from './run-labels.ts';

const BLANK = { service: '', otelServiceName: '', otelResourceAttributes: '', javaCommand: '', labels: {} };

function identify(info: Partial<RunInfo>, manifest = {}, labels = {}) {
  const whole = { ...BLANK, mode: 'async', javaVersion: '17', ...info } as RunInfo;
  return identifyRun('0'.repeat(32), 7, whole, manifest, { name: 'web-1', labels });
}

test.each([
  [{ service: 'a', otelServiceName: 'b' }, 'a'],
  [{ otelServiceName: 'b', otelResourceAttributes: 'service.name=c' }, 'b'],
  [{ otelResourceAttributes: 'x=1, service.name = c%20d', javaCommand: 'e.jar' }, 'c d'],
  [{ javaCommand: '/srv/order-api-1.4.2-SNAPSHOT.jar' }, 'order-api'],
  [{ javaCommand: 'oauth2-proxy.JAR' }, 'oauth2-proxy'],
  [{ javaCommand: 'app.jar' }, 'ShopApplication'],
  [{ javaCommand: 'kafka.Kafka' }, 'Kafka'],
  [{ javaCommand: 'shop/shop.cart.Main' }, 'shop.cart.Main'],
  [{ javaCommand: '/shop/target/surefire/surefirebooter-20261231034308467_3.jar' }, 'surefirebooter'],
  [{ javaCommand: 'surefirebooter4809281046816630070.jar' }, 'surefirebooter'],
  [{ javaCommand: 'report20240101.jar' }, 'report20240101'],
  [{ otelServiceName: '"checkout"\r' }, 'checkout'],
  [{}, 'unknown-java'],
])('%j is service %s', (info, service) =>
  expect(identify(info, { mainClass: 'shop.ShopApplication' }).service).toBe(service),
);

test("a name that is still a launcher's comes with a warning", () => {
  const javaCommand = 'quarkus-run.jar';
  expect(identify({ javaCommand }).warnings).toEqual([expect.stringContaining(`"quarkus-run" is a launcher's`)]);
  expect(identify({ javaCommand, applicationName: 'orders' })).toMatchObject({ service: 'orders', warnings: [] });
});

test('the version comes from the options, else OpenTelemetry, else the manifest', () => {
  const otelResourceAttributes = 'service.version=2';
  const manifest = { version: '3' };
  expect(identify({ labels: { version: '1' }, otelResourceAttributes }, manifest).labels.version).toBe('1');
  expect(identify({ otelResourceAttributes }, manifest).labels.version).toBe('2');
  expect(identify({}, manifest).labels.version).toBe('3');
});

test('whatever a JVM says, its service and labels are ones that ingest accepts', () => {
  const text = fc.string({ unit: 'binary-ascii', maxLength: 300, size: 'max' });
  const labels = fc.dictionary(fc.oneof(fc.stringMatching(/^[a-z]{1,4}$/), text), fc.string(), {
    maxKeys: 120,
    size: 'max',
  });
  const info = fc.record({ service: text, javaCommand: text, mode: text, javaVersion: text, labels });
  const property = fc.property(info, (given) => {
    const identity = identify(given);
    checkServiceName(identity.service);
    checkLabels(identity.labels);
  });
  fc.assert(property, { seed: 1 });
});

test('a manifest may have CRLF, wrapped lines and further sections', () => {
  const text =
    'Main-Class: boot.Launcher\r\nStart-Class: shop.Sh\r\n op\r\n\r\nName: x\r\nImplementation-Version: 9\r\n';
  expect(parseManifest(text)).toEqual({ mainClass: 'shop.Shop' });
});
