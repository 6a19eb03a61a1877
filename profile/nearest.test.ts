import { expect, test } from 'vitest';
import { NearestNames } from './nearest.ts';

const SERVICES = ['checkout', 'checkout-eu', 'cart', 'search', 'kafka'];
const FUNCTIONS = ['com.shop.Cart.add', 'com.shop.Cart.price', 'com.shop.Tax.rate', 'java.util.ArrayList.add'];

test.each([
  ['chekout', SERVICES, 'checkout'],
  ['Kafka', SERVICES, 'kafka'],
  ['kafak', SERVICES, 'kafka'],
  ['cup', ['alloc', 'cpu', 'wall'], 'cpu'],
  ['Cart.add', FUNCTIONS, 'com.shop.Cart.add'],
  ['Cart.prise', FUNCTIONS, 'com.shop.Cart.price'],
  ['com.shop.Tax', FUNCTIONS, 'com.shop.Tax.rate'],
  ['rate', FUNCTIONS, 'com.shop.Tax.rate'],
])('the nearest to %s', (wanted, known, nearest) => {
  expect(new NearestNames(wanted).add(known).names[0]).toBe(nearest);
});

test('an error names at most three, each once, and none if there are none', () => {
  const { message, nearest } = new NearestNames('a').add(['a4', 'a1', 'a1', 'a3', 'a2']).error('service', 'Look.');
  expect(message).toBe('There is no service "a". The nearest are "a1", "a2", "a3". Look.');
  expect(nearest).toEqual(['a1', 'a2', 'a3']);
  expect(new NearestNames('a').error('service', 'Look.').message).toBe('There is no service "a". Look.');
});
