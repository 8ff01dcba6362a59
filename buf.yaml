version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  except:
    # Methods return the resource itself, as in Google's API guidelines.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
  ignore_only:
    PACKAGE_VERSION_SUFFIX:
      - proto/tilewise/internal
