<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.xxljob</groupId>
  <artifactId>test-executor</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <build>
    <!-- The tests only copy the dependencies, and leave nothing here. -->
    <directory>${java.io.tmpdir}/xxl-test-executor</directory>
  </build>
  <dependencies>
    <dependency>
      <groupId>com.xuxueli</groupId>
      <artifactId>xxl-job-core</artifactId>
      <version>${xxl.version}</version>
    </dependency>
  </dependencies>
</project>
