name: each-csv-leaves-as-json
description: A zip that holds one CSV file becomes one JSON report
dataSources: [sales]
transformationFlows: [unzip-sales, sales-to-json]
dataSinks: [reports]
inputs:
  - flow: sales
    ingressFileName: monday.zip
    base64Encoded: true # harbour.csv, with the lines "item,sold" and "Rope,2"
    data: |
      UEsDBBQAAAAAAAAAJVyEku38EQAAABEAAAALAAAAaGFyYm91ci5jc3ZpdGVtLHNvbGQKUm9wZSwy
      ClBLAQIUAxQAAAAAAAAAJVyEku38EQAAABEAAAALAAAAAAAAAAAAAACAAQAAAABoYXJib3VyLmNz
      dlBLBQYAAAAAAQABADkAAAA6AAAAAAA=
expectedDeltaFiles:
  - stage: COMPLETE
    children:
      - stage: COMPLETE
        expectedContent:
          flow: reports
          type: DATA_SINK
          action: PostToReports
          data:
            - mediaType: application/json
              ignoreWhitespace: true
              value: '[{"item": "Rope", "sold": "2"}]'
