import { expect, test } from 'vitest';
import { withoutSecrets } from './post.ts';

test.each([
  ['/k3y', '', 'Cannot POST /k3y', 'Cannot POST …'],
  ['/?key=k3y', '', 'No route for /?key=k3y', 'No route for /…'],
  ['/?bare-s3cret', '', 'Unknown key bare-s3cret', 'Unknown key …'],
  ['/hooks/one-s3cret@two-s3cret', '', 'No hook one-s3cret&#64;two-s3cret', 'No hook …&#64;…'],
  ['/hooks/my%20k3y', '', 'Cannot POST /hooks/my k3y', 'Cannot POST …'],
  ['/', 'Token token="long-s3cret"', '{"bad":"token=\\"long-s3cret\\""}', '{"bad":"token=\\"…\\""}'],
  ['/', `Basic ${btoa('ops:long-s3cret')}`, 'Wrong password long-s3cret', 'Wrong password …'],
  ['/hooks/long-s3cret', 'Bearer k3y', 'invalid_token: see hooks', 'invalid_token: see hooks'],
])('a reply shows no secret of the path %s or the header %j', (path, authorization, reply, shown) => {
  expect(withoutSecrets(reply, { url: `https://chat.example${path}`, authorization })).toBe(shown);
});
