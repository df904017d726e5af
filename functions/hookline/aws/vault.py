"""Encrypts secrets with KMS, bound to their integration, and keeps what a warm function has decrypted."""

from functools import lru_cache

from hookline.aws.clients import Aws


class Vault:
    def __init__(self, aws: Aws, key_arn: str) -> None:
        self._aws = aws
        self._key_arn = key_arn
        # The cache is keyed by ciphertext, so a rotation need not invalidate it.
        self.open = lru_cache(maxsize=4096)(self._decrypt)

    def seal(self, integration: str, text: str) -> bytes:
        context = {"integration": integration}
        answer = self._aws.kms.encrypt(KeyId=self._key_arn, Plaintext=text.encode(), EncryptionContext=context)
        return answer["CiphertextBlob"]

    def _decrypt(self, integration: str, sealed: bytes) -> str:
        context = {"integration": integration}
        answer = self._aws.kms.decrypt(KeyId=self._key_arn, CiphertextBlob=sealed, EncryptionContext=context)
        return answer["Plaintext"].decode()
