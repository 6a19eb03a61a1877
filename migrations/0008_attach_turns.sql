-- Attaching can kill a JVM. A row keeps all other daemons from attaching to a service: while one has its turn, and
-- after a death until someone allows it again. It outlasts the service's profiles, and the service need have none.
create table attach_turns (
  service text primary key,
  daemon_id text not null,
  -- When the turn lapses, if there is no death.
  until_ms bigint not null,
  -- AttachRefusal in store/attach-turns.ts, without the service.
  death jsonb
);
