"""Amazon Redshift, provisioned or Serverless."""
