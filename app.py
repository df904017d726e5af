"""The app that `cdk deploy` runs. Settings come from CDK context: see docs/deploying.md."""

import sys

from aws_cdk import App

from hookline.cdk.stack import stack_from_context
from hookline.model.errors import Invalid

app = App()
try:
    stack_from_context(app)
except Invalid as error:
    sys.exit(f"error: {error}")
app.synth()
