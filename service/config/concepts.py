"""Which encoder reads each of a concept's three descriptions in `concepts build`."""

from typing import NamedTuple

from pydantic import BaseModel, SecretStr

from service.config.values import WebUrl


class EncoderChoice(NamedTuple):
    model: str
    url: SecretStr | None
    """An OpenAI-compatible API. Without one, `model` is a Hugging Face name or a folder."""
    token: SecretStr | None


class ConceptSettings(BaseModel):
    goal_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    goal_encoder_url: WebUrl | None = None
    goal_encoder_token: SecretStr | None = None
    symptoms_encoder: str = "sentence-transformers/all-mpnet-base-v2"
    symptoms_encoder_url: WebUrl | None = None
    symptoms_encoder_token: SecretStr | None = None
    evasion_encoder: str = "intfloat/e5-small-v2"
    evasion_encoder_url: WebUrl | None = None
    evasion_encoder_token: SecretStr | None = None

    @property
    def encoders(self) -> tuple[EncoderChoice, EncoderChoice, EncoderChoice]:
        return (
            EncoderChoice(self.goal_encoder, self.goal_encoder_url, self.goal_encoder_token),
            EncoderChoice(
                self.symptoms_encoder, self.symptoms_encoder_url, self.symptoms_encoder_token
            ),
            EncoderChoice(
                self.evasion_encoder, self.evasion_encoder_url, self.evasion_encoder_token
            ),
        )
