<?xml version="1.0" encoding="UTF-8"?>
<!-- Lists what the extension compiles against, for scripts/build-jars.ts. OpenTelemetry's agent supplies all of it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>fleetflame</groupId>
  <artifactId>otel</artifactId>
  <version>1</version>

  <properties>
    <!-- The SDK of agent 2.0, so that the extension uses nothing newer. -->
    <sdk.version>1.34.1</sdk.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.opentelemetry</groupId>
      <artifactId>opentelemetry-sdk-extension-autoconfigure-spi</artifactId>
      <version>${sdk.version}</version>
    </dependency>
  </dependencies>
</project>
