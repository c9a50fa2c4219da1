<!-- Names the jars of the Kafka broker that the tests start. Nothing is built from it. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>streamtfidf</groupId>
  <artifactId>test-broker</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <!-- Not 4.3, which loses transaction markers (KAFKA-20734): see docs/guarantees.md. -->
      <version>4.2.1</version>
    </dependency>
    <dependency>
      <groupId>org.apache.logging.log4j</groupId>
      <artifactId>log4j-slf4j-impl</artifactId>
      <version>2.25.5</version>
    </dependency>
  </dependencies>
</project>
