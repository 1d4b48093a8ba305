"""Where files are kept that several machines share."""

import re

from pydantic import field_validator

from recfunnel.components.config.section import Section


class StorageSettings(Section):
    url: str | None = None

    @field_validator("url")
    @classmethod
    def _hold_no_credentials(cls, url: str | None) -> str | None:
        """The config travels with each bundle."""
        if url is not None and not re.fullmatch(r"(s3://[\w.-]+|file://)(/[^?*\[#%]*)?(?<!file://)", url):
            raise ValueError("should be s3://BUCKET/FOLDER or file:///FOLDER, with keys in the AWS variables only")
        return url and url.rstrip("/")

    def place(self, name: str) -> str | None:
        return self.url and f"{self.url}/{name}"
