import {
  EndpointsAnswer,
  EndpointsQuery,
  RequestsAnswer,
  RequestsQuery,
  SlowAnswer,
  SlowQuery,
} from '../api/endpoints.ts';
import { endpoints } from '../views/endpoints.ts';
import { requests } from '../views/requests.ts';
import { slowRequests } from '../views/slow.ts';
import { viewRoute } from './route.ts';

export const endpointRoutes = [
  viewRoute({
    path: 'endpoints',
    summary: "Each endpoint's requests, errors and percentiles, and what one request costs",
    query: EndpointsQuery,
    answer: EndpointsAnswer,
    view: endpoints,
  }),
  viewRoute({
    path: 'endpoints/slow',
    summary: "What an endpoint's slow requests did that its others did not",
    query: SlowQuery,
    answer: SlowAnswer,
    view: slowRequests,
  }),
  viewRoute({
    path: 'requests',
    summary: 'The slowest requests whose ids were kept, or those of one trace',
    query: RequestsQuery,
    answer: RequestsAnswer,
    view: requests,
  }),
];
