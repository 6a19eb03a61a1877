# The default target is the fleetflame command; `--target demo` is the demo's JVM. See docs/deploy.md.
ARG NODE_VERSION=24

# A release holds the agent for both processors, so this stage never needs emulation.
FROM --platform=$BUILDPLATFORM mambaorg/micromamba:2 AS micromamba
FROM --platform=$BUILDPLATFORM node:${NODE_VERSION}-bookworm AS build
COPY --from=micromamba /bin/micromamba /usr/local/bin/
RUN apt-get update && apt-get install --yes --no-install-recommends default-jdk-headless maven
WORKDIR /source
COPY . .
RUN npm ci && npm run release
RUN mkdir /release && tar --extract --file release/*-linux.tar.gz --strip-components=1 --directory /release

FROM node:${NODE_VERSION}-bookworm-slim AS fleetflame
COPY --from=build /release /opt/fleetflame
# A new named volume takes its owner from the folder that it covers.
RUN ln -s /opt/fleetflame/bin/fleetflame /usr/local/bin/ && install -d -o 1000 -g 1000 /data /spool
WORKDIR /data
USER 1000:1000
EXPOSE 4040 4041
ENTRYPOINT ["fleetflame"]

FROM fleetflame AS agent
RUN fleetflame agent-path --copy-to /tmp/agent

FROM build AS demo-classes
RUN javac --release 17 -d /classes $(find demo/java agent/java/api -name '*.java')

FROM eclipse-temurin:21-jre AS demo
COPY --from=agent /tmp/agent/libfleetflame.so /fleetflame/
COPY --from=demo-classes /classes /app
RUN install -d -o 1000 -g 1000 /spool
USER 1000:1000
ENTRYPOINT ["java", "-Xmx48m", "-XX:+UseSerialGC", "-cp", "/app", "shop.Main"]

FROM fleetflame
