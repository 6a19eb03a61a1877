import { expect, test } from 'vitest';
import { accepts } from '../../../test/support/receivers.ts';
import { BODIES, testFinding } from './channel-messages.ts';

const NAMES = [
  '<!channel> <@U123> <#C1> <users/all> <at>all</at> @here @channel #general ~town-square &#64;all &lt;!here&gt;',
  '[click](//a.example) <https://a.example|click> http://a.example www.a.example a.app 10.1.2.3 a@b.example mailto:a',
  '` *bold* ``` \\` :smile: {{DATE(2020-01-01T00:00:00Z)}} \n# heading \u202e\u001b[2J',
];
/** What one of the services reads as markup. */
const MARKUP = /[<>]|[@#~]\w|&#?\w+;|\]\(|:\/\/|:\w|\w\.[a-z]|(\d+\.){3}\d|\{\{|`|[\p{Cc}\u202e]/u;

function messageOf(sentence: string, more = {}, event = 'found') {
  const finding = { ...testFinding(1e12), id: 7, service: sentence, title: 'Shift', sentence, ...more };
  return { event, finding, publicUrl: 'https://flame.example', nowMs: 1e12 + 1000 };
}

test.each(NAMES)('a name stays text in every format: %j', (name) => {
  const message = messageOf(name);
  const [, inChat, rest] = /^Shift: `(.*)`\n(.*)$/s.exec(BODIES.chat(message).text);
  expect(rest).toBe('<https://flame.example/findings|Evidence>');
  const [heading, inTeams] = BODIES.teams(message).attachments[0].content.body;
  expect(heading.text).toBe('Shift');
  const [{ annotations, labels }] = BODIES.alertmanager(message);
  for (const text of [inChat, inTeams.inlines[0].text, annotations.summary, annotations.description])
    expect(text).not.toMatch(MARKUP);
  expect(labels.service_name).toBe(name);
  const json = BODIES.json(message);
  expect(json.text.slice(0, -json.link.length)).not.toMatch(/[<>]|@\w|\]\(|:\/\/|\w\.[a-z]/);
  expect(json.sentence).toBe(name);
});

test('a sentence reads as before', () => {
  const sentence = 'shop 2.4.0 costs more than 2.3.1: shop.Tax.rate, 0.2 cores (GET /cart).';
  expect(BODIES.chat(messageOf(sentence)).text.replaceAll('\u200b', '')).toContain(sentence);
});

test("the longest names and links fit each receiver's limits", () => {
  for (const length of [899, 50_000]) {
    const links = { link: `/${'x'.repeat(length)}`, explainLink: `/${'y'.repeat(length)}` };
    const message = messageOf('🔥'.repeat(20_000), { ...links, service: 'shop', endedMs: 0 }, 'ended');
    const formats = { slack: 'chat', mattermost: 'chat', google: 'chat', teams: 'teams', alertmanager: 'alertmanager' };
    for (const [receiver, format] of Object.entries(formats)) {
      expect(accepts(receiver, JSON.parse(JSON.stringify(BODIES[format](message)))), receiver).toBe(true);
      expect(accepts(receiver, BODIES.json(message)), `${receiver}, of JSON`).toBe(false);
    }
  }
});
