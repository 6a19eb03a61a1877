import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../../runtime/package.ts';
import { attempt, Handle } from '../folder.ts';
import { type Launch, NAMING_PROPERTIES, nameBehindLauncher } from './launchers.ts';

const SPRING = 'org.springframework.boot.loader.launch.JarLauncher';
const TOMCAT = 'org.apache.catalina.startup.Bootstrap';

function nameOf(launch: Partial<Launch>, files: Record<string, string> = {}, manifest = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'fleetflame.test.'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  const open = (path: string) => attempt(() => Handle.following(resolve(folder, path)));
  return nameBehindLauncher({ javaCommand: SPRING, classPath: '', properties: {}, ...launch }, manifest, open);
}

test.each([
  [SPRING, { 'spring.application.name': 'orders', 'dd.service': 'other' }, 'orders'],
  [TOMCAT, { 'otel.service.name': 'orders', 'spring.application.name': 'other' }, 'orders'],
  ['/deployments/quarkus-run.jar', { 'quarkus.application.name': ' orders ' }, 'orders'],
  ['jboss-modules.jar', { 'otel.resource.attributes': 'a=b,service.name=orders' }, 'orders'],
  ['order-api-1.2.jar', { 'otel.service.name': 'orders' }, ''],
  ['shop.Bootstrap', { 'spring.application.name': 'orders' }, ''],
])('%s with %j is renamed %j', async (javaCommand, properties, name) =>
  expect(await nameOf({ javaCommand, properties })).toBe(name),
);

test('a jar with a common name is a launcher only if it is named for one', async () => {
  const launch = { javaCommand: 'app.jar', properties: { 'otel.service.name': 'orders' } };
  const mainClass = 'io.quarkus.runner.GeneratedMain';
  expect([await nameOf(launch, {}, { mainClass }), await nameOf(launch, {}, { mainClass, title: 'Shop' })]).toEqual([
    'orders',
    '',
  ]);
});

test.each([
  ['application.properties', '\ufeffspring.application.name = orders \r\n#---\r\nspring.application.name=test\r\n'],
  [
    'config/application.yaml',
    '# spring:\nspring:\n  jpa: {}\n  application:\n    name: "orders" # ours\n---\nspring.application.name: b',
  ],
  ['app/BOOT-INF/classes/application.yml', 'spring:\r\n  application.name: orders\r\n'],
  ['app/META-INF/MANIFEST.MF', `Main-Class: ${SPRING}\nStart-Class: shop.Shop\nImplementation-Title: orders\n`],
  ['META-INF/MANIFEST.MF', `Main-Class: ${SPRING}\nStart-Class: shop.orders\n`],
])('Spring is named by %s', async (path, text) =>
  expect(await nameOf({ classPath: 'app' }, { [path]: text })).toBe('orders'),
);

test("a placeholder, a damaged file or a library's manifest gives no name", async () => {
  const files = {
    'application.properties': ['spring.application.name=$', '{NAME}'].join(''),
    'application.yml': 'spring: [',
    'lib/META-INF/MANIFEST.MF': 'Implementation-Title: Spring Boot Loader',
  };
  expect(await nameOf({ classPath: 'lib' }, files)).toBe('');
});

test('Quarkus is named for its one jar if nothing else names it', async () =>
  expect(await nameOf({ javaCommand: 'q/quarkus-run.jar' }, { 'q/app/orders-1.0-SNAPSHOT.jar': '' })).toBe('orders'));

test.each([
  [
    { 'orders##2.war': '', 'orders##2/WEB-INF/web.xml': '', 'ROOT/WEB-INF/web.xml': '', 'docs/WEB-INF/a': '' },
    'orders',
  ],
  [{ 'ROOT/WEB-INF/classes/application.properties': 'spring.application.name=orders' }, 'orders'],
  [{ 'ROOT/WEB-INF/web.xml': '<!-- <display-name>a</display-name> --><display-name>orders</display-name>' }, 'orders'],
  [{ 'ROOT/WEB-INF/web.xml': '<servlet><display-name>a</display-name></servlet>' }, ''],
  [{ 'orders.war': '', 'search.war': '' }, ''],
])('Tomcat with %j is named %j', async (webapps, name) => {
  const files = Object.fromEntries(Object.entries(webapps).map(([path, text]) => [`base/webapps/${path}`, text]));
  expect(await nameOf({ javaCommand: TOMCAT, properties: { 'catalina.base': 'base' } }, files)).toBe(name);
});

test("Maven's tests are named for their module, apart from the service", async () => {
  const files = {
    'pom.xml': '<project><parent><artifactId>shop</artifactId></parent>\n<artifactId>orders</artifactId></project>',
    'application.properties': 'spring.application.name=orders',
  };
  expect(await nameOf({ javaCommand: 'target/surefirebooter-20261231034308467_3.jar' }, files)).toBe('orders-tests');
});

test('the agent records the properties that the daemon reads', () => {
  const [list] =
    /kNamingProperties\[\] = \{[^}]*/.exec(readFileSync(packagePath('agent/native/output/run_info.cpp'), 'utf8')) ?? [];
  expect(list?.match(/(?<=")[\w.]+(?=")/g)).toEqual(NAMING_PROPERTIES);
});
