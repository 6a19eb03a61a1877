import { setTimeout as sleep } from 'node:timers/promises';
import { headerValue, httpUrl } from '../../../profile/control/settings.ts';
import { quote, UserError } from '../../../profile/errors.ts';
import { Channel, FLAG_CHANNEL } from '../../../profile/findings/notifications.ts';
import { DAY_MS, MINUTE_MS, parseDurationMs, parseTimeMs, SECOND_MS } from '../../../profile/time.ts';
import { ADMIN, FLEET_ADMIN, READ } from '../../../runtime/access/needs.ts';
import { listFindings, muteFindings } from '../../../store/compare/stored-findings.ts';
import {
  askForTest,
  claimTest,
  deleteChannel,
  listChannels,
  readTestFailure,
  saveChannel,
} from '../../../store/notification-queue.ts';
import { checkService } from '../../../store/selection/known-names.ts';
import {
  ChannelDraft,
  ChannelList,
  ChannelName,
  FindingId,
  FindingsAnswer,
  FindingsQuery,
  MuteDraft,
  TestAnswer,
} from '../api/findings-schema.ts';
import { type Call, route } from './route.ts';
import { serviceToChange } from './storage-routes.ts';

const LONGEST_MUTE_MS = 90 * DAY_MS;
/** A worker may first have to wait out a channel that does not answer, and then this one. */
const TEST_WAIT_MS = 25 * SECOND_MS;
const TEST_POLL_MS = 200;

async function mute(call: Pick<Call<unknown, FindingId>, 'sql' | 'grant' | 'params'>, untilMs: number): Promise<void> {
  const { sql, grant, params } = call;
  const service = await serviceToChange(call);
  if (await muteFindings(sql, service.id, params.id, { untilMs, author: grant.name }, Date.now())) return;
  throw new UserError(`The service has no finding ${params.id}. /api/v1/findings lists them.`, 'not-found');
}

function noChannel(name: string): UserError {
  return new UserError(`There is no channel ${quote(name)}. /api/v1/channels lists them.`, 'not-found');
}

function checkChangeable(name: string): void {
  if (name === FLAG_CHANNEL) throw new UserError("To change the channel that a worker's flag gives, change the flag.");
}

export const findingRoutes = [
  route({
    method: 'GET',
    path: 'findings',
    summary: 'What the worker found, such as a release that costs more',
    access: READ,
    query: FindingsQuery,
    answer: FindingsAnswer,
    async handle({ sql, grant, query: { from, to, ...filter } }) {
      const fromMs = from === undefined ? 0 : parseTimeMs('from', from, Date.now());
      const toMs = to === undefined ? Number.MAX_SAFE_INTEGER : parseTimeMs('to', to, Date.now());
      const answer = await listFindings(sql, { ...filter, fromMs, toMs }, grant.services);
      if (filter.service && answer.findingCount === 0)
        await checkService({ sql, limit: grant.services }, filter.service);
      return answer;
    },
  }),
  route({
    method: 'PUT',
    path: 'services/:name/findings/:id/mute',
    summary: "Mute a finding, and the service's others of its kind and culprit",
    access: ADMIN,
    params: FindingId,
    body: MuteDraft,
    isStrict: true,
    status: 204,
    handle(call) {
      const forMs = parseDurationMs(call.body.for ?? '7d');
      if (forMs >= MINUTE_MS && forMs <= LONGEST_MUTE_MS) return mute(call, Date.now() + Math.round(forMs));
      throw new UserError('A mute lasts from 1m to 90d. Give "for" a duration such as 8h.');
    },
  }),
  route({
    method: 'DELETE',
    path: 'services/:name/findings/:id/mute',
    summary: 'Undo a mute',
    access: ADMIN,
    params: FindingId,
    status: 204,
    handle: (call) => mute(call, 0),
  }),
  route({
    method: 'GET',
    path: 'channels',
    summary: 'Where findings are sent, and how that last went',
    access: FLEET_ADMIN,
    answer: ChannelList,
    handle: async ({ sql }) => ({ channels: await listChannels(sql) }),
  }),
  route({
    method: 'PUT',
    path: 'channels/:name',
    summary: 'Add or change a channel',
    access: FLEET_ADMIN,
    params: ChannelName,
    body: ChannelDraft,
    isStrict: true,
    answer: Channel,
    async handle({ sql, params: { name }, body: { format, services = [], kinds = [], url, authorization } }) {
      checkChangeable(name);
      if (!/^[\p{L}\d][\p{L}\d ._-]{0,63}$/u.test(name))
        throw new UserError('A name is up to 64 letters, digits, spaces, dots, - and _, from a letter or digit on.');
      const secrets = {
        url: url === undefined ? url : new URL(httpUrl(url)).href,
        authorization: authorization && headerValue(authorization),
      };
      const routing = { format, services: services.map((service) => service.trim()), kinds };
      if (routing.services.includes(''))
        throw new UserError('A service is blank. For all of them, give an empty list.');
      const channel = await saveChannel(sql, name, { ...routing, ...secrets }, Date.now());
      if (channel) return channel;
      throw new UserError('A new channel needs a url.');
    },
  }),
  route({
    method: 'DELETE',
    path: 'channels/:name',
    summary: 'Delete a channel',
    access: FLEET_ADMIN,
    params: ChannelName,
    status: 204,
    async handle({ sql, params: { name } }) {
      checkChangeable(name);
      if (!(await deleteChannel(sql, name))) throw noChannel(name);
    },
  }),
  route({
    method: 'POST',
    path: 'channels/:name/test',
    summary: 'Have a worker send a test, and wait for the outcome',
    access: FLEET_ADMIN,
    params: ChannelName,
    answer: TestAnswer,
    async handle({ sql, params: { name } }) {
      const askedMs = Date.now();
      if (!(await askForTest(sql, name, askedMs))) throw noChannel(name);
      while (Date.now() < askedMs + TEST_WAIT_MS) {
        await sleep(TEST_POLL_MS);
        const failure = await readTestFailure(sql, name);
        if (failure !== undefined) return failure ? { isDelivered: false, failure } : { isDelivered: true };
      }
      await claimTest(sql, name);
      return { isDelivered: false, failure: 'No worker sent the test in time. Check that one is running.' };
    },
  }),
];
