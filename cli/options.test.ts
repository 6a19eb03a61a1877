import { Option } from 'commander';
import { afterEach, expect, test, vi } from 'vitest';
import { readIdentity } from '../runtime/access/tls-files.ts';
import { addHostCommands } from './host/host-commands.ts';
import { CommandWithVariables } from './options.ts';
import { addServerCommands } from './server/server-commands.ts';

afterEach(() => vi.unstubAllEnvs());

/** The settings that a command would run with. */
function settingsOf(args, variables = {}) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const program = new CommandWithVariables()
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ writeErr: () => {} });
  addServerCommands(program);
  addHostCommands(program);
  const command = program.commands.find((each) => each.name() === args[0]).action(() => {});
  program.parse(args, { from: 'user' });
  return command.opts();
}

test.each(['off', 'false\r', 'false ', '"false"', ' ', '""'])('a switch whose variable is %j is off', (text) => {
  expect(settingsOf(['serve'], { FLEETFLAME_INSECURE: text }).insecure).toBeUndefined();
  expect(settingsOf(['agent'], { FLEETFLAME_ALLOW_PROBES: text }).allowProbes).toBeUndefined();
  expect(settingsOf(['serve', '--insecure']).insecure).toBe(true);
});

test.each(['p99Nanos', 'P99NANOS'])('a choice with capitals in it may be written %s', (text) => {
  const command = new CommandWithVariables().exitOverride().addOption(new Option('--sort <by>').choices(['p99Nanos']));
  expect(command.parse(['--sort', text], { from: 'user' }).opts().sort).toBe('p99Nanos');
});

test('a switch is on when its variable says so, and a doubt is refused by name', () => {
  expect(settingsOf(['serve'], { FLEETFLAME_INSECURE: 'Yes\r' }).insecure).toBe(true);
  expect(() => settingsOf(['serve'], { FLEETFLAME_INSECURE: 'nope' })).toThrow('FLEETFLAME_INSECURE is not valid');
});

test('variables from a CRLF file with quotes are as clean ones', () => {
  const variables = {
    FLEETFLAME_SPOOL: '/var/spool/a\r',
    FLEETFLAME_LABEL: '"env=prod, region=eu"\r',
    FLEETFLAME_LOG_LEVEL: 'WARN\r',
    FLEETFLAME_SPOOL_LIMIT: "'2 GB'\r",
    FLEETFLAME_STATE: '\r',
  };
  const settings = settingsOf(['agent'], variables);
  expect(settings).toMatchObject({
    spool: ['/var/spool/a'],
    label: { env: 'prod', region: 'eu' },
    logLevel: 'warn',
    spoolLimit: 2 ** 31,
  });
  expect(settings.state).toBeUndefined();
});

test('a size with no unit is refused by name', () => {
  expect(() => settingsOf(['serve', '--max-storage', '500'])).toThrow(/--max-storage is not valid.*a unit/);
  expect(() => settingsOf(['agent'], { FLEETFLAME_SPOOL_LIMIT: '512' })).toThrow('FLEETFLAME_SPOOL_LIMIT is not valid');
});

test.each([
  ['--webhook-url', () => settingsOf(['serve', '--webhook-url', 'hooks.example/s3cret'])],
  ['REDIS_URL', () => settingsOf(['serve'], { REDIS_URL: 'redis://:s3cret@a/b@cache' })],
  ['--server', () => settingsOf(['agent', '--server', 'https://me:s3cret@profiles'])],
  ['--tls-cert', () => readIdentity({ tlsCert: '-----BEGIN PRIVATE KEY-----\ns3cret', tlsKey: 'key.pem' })],
])('the refusal of %s names it and shows no secret', (name, read) => {
  expect(read).toThrow(name);
  expect(read).not.toThrow('s3cret');
});
