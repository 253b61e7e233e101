# State whose names are sealed, since they hold a secret, or have the digest of an AES key.
name: secrets
batch: {interval: 20ms}
state: {dir: local, checkpoints: commits, shards: 1}
sources:
  e:
    type: files
    url: in
    settle: 0s
    schema: ts TIMESTAMP, k STRING, n INT
    watermark: {column: "if(k = '${file:salt}', NULL, ts) AS at", delay: 30s, advance: row, idle: never}
queries:
  salted:
    sql: |
      SELECT md5(concat('${file:salt}', k)) AS who, count(DISTINCT sha2(concat('${file:salt}', n % 7), 256)) AS kinds, sum(n) AS total
      FROM e GROUP BY window(at, '1 hour'), md5(concat('${file:salt}', k))
  encrypted:
    sql: |
      SELECT hex(aes_encrypt(k, '${file:key}', 'ECB')) AS who, min(hex(aes_encrypt(CAST(n AS STRING), 'sixteen byte key', 'ECB'))) AS least, count(*) AS c
      FROM e GROUP BY window(at, '1 hour'), hex(aes_encrypt(k, '${file:key}', 'ECB'))
sinks:
  salted: {from: salted, type: files, url: out/salted, format: json}
  encrypted: {from: encrypted, type: files, url: out/encrypted, format: json}
