# Splits the suites over three jobs and gates the whole.
# Set the image to one that holds guardproof and whatever your server needs.
default:
  image: registry.example.com/team/guardproof:latest

stages: [test, gate]

shard:
  stage: test
  parallel: 3
  script:
    - guardproof run suites/*.yaml --baseline suites/baseline.json --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --json "shard-$CI_NODE_INDEX.json"
  artifacts:
    when: always
    paths: [shard-*.json]

gate:
  stage: gate
  when: always
  script:
    - guardproof merge shard-*.json --baseline suites/baseline.json --junit junit.xml --html worksheet.html
  artifacts:
    when: always
    expose_as: guardproof worksheet
    paths: [worksheet.html]
    reports:
      junit: junit.xml
