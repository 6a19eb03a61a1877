<!-- Lists the jars of the SDK. The benchmark compiles its sources itself. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>fleetflame.bench</groupId>
  <artifactId>context-switch</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>io.opentelemetry</groupId>
      <artifactId>opentelemetry-sdk</artifactId>
      <version>1.34.1</version>
    </dependency>
  </dependencies>
</project>
