name: small-orders-are-dropped
description: An order under the minimum total goes no further
plugins: [{groupId: com.example, artifactId: orders, version: ANY}]
dataSources: [order-files]
transformationFlows: [batch-orders]
inputs:
  - flow: order-files
    ingressFileName: orders.csv
    data: |
      id,region,total
      1002,south,4.50
expectedDeltaFiles:
  - stage: COMPLETE
    children:
      - stage: COMPLETE
        expectedFlows:
          - {flow: batch-orders, type: TRANSFORM, state: FILTERED, actions: [DropSmall]}
